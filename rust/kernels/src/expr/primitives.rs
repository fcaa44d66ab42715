//! The elementwise functions from which every formula is made. Each agrees with numpy, also on NaN and infinities.

use super::special;

/// Defines the enum and its methods from one table of: variant, name, work for one number, formula.
macro_rules! primitives {
    ($($variant:ident $name:literal $work:literal |$($argument:ident),+| $formula:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Primitive {
            $($variant),+
        }

        impl Primitive {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$variant => [$(stringify!($argument)),+].len()),+
                }
            }

            pub fn work(self) -> f64 {
                match self {
                    $(Self::$variant => $work),+
                }
            }

            /// Arguments beyond the arity are ignored.
            #[inline(always)]
            pub fn apply(self, arguments: [f64; 3]) -> f64 {
                match self {
                    $(Self::$variant => {
                        let [$($argument),+, ..] = arguments;
                        $formula
                    })+
                }
            }
        }
    };
}

primitives! {
    Mul "mul" 1.5 |a, b| a * b;
    Div "div" 2.5 |a, b| a / b;
    Pow "pow" 16.0 |a, b| a.powf(b);
    Square "square" 1.5 |x| x * x;
    Sqrt "sqrt" 4.0 |x| x.sqrt();
    Abs "abs" 2.0 |x| x.abs();
    Floor "floor" 4.0 |x| x.floor();
    Trunc "trunc" 4.0 |x| x.trunc();
    Min "min" 2.0 |a, b| min(a, b);
    Max "max" 2.0 |a, b| max(a, b);
    Exp "exp" 7.0 |x| x.exp();
    Expm1 "expm1" 12.0 |x| x.exp_m1();
    Log "log" 7.0 |x| x.ln();
    Log1p "log1p" 12.0 |x| x.ln_1p();
    Softplus "softplus" 20.0 |x| special::softplus(x);
    Ilogit "ilogit" 10.0 |x| special::ilogit(x);
    Xlogy "xlogy" 7.0 |x, y| if x == 0.0 { 0.0 } else { x * y.ln() };
    Sin "sin" 12.0 |x| x.sin();
    Cos "cos" 12.0 |x| x.cos();
    Tan "tan" 15.0 |x| x.tan();
    Asin "asin" 12.0 |x| x.asin();
    Acos "acos" 12.0 |x| x.acos();
    Atan "atan" 12.0 |x| x.atan();
    Sinh "sinh" 18.0 |x| x.sinh();
    Cosh "cosh" 12.0 |x| x.cosh();
    Tanh "tanh" 18.0 |x| x.tanh();
    Asinh "asinh" 18.0 |x| libm::asinh(x);
    Acosh "acosh" 18.0 |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) };
    Atanh "atanh" 18.0 |x| libm::atanh(x);
    Eq "eq" 2.0 |a, b| f64::from(a == b);
    Lt "lt" 2.0 |a, b| f64::from(a < b);
    Le "le" 2.0 |a, b| f64::from(a <= b);
    Ifelse "ifelse" 2.0 |condition, yes, no| if condition != 0.0 { yes } else { no };
    Barrier "barrier" 2.0 |condition| if condition > 0.0 { 0.0 } else { f64::NEG_INFINITY };
    Position "position" 4.0 |index, extent| position(index, extent);
    Lgamma "lgamma" 25.0 |x| libm::lgamma(x);
    Digamma "digamma" 19.0 |x| special::digamma(x);
    Phi "phi" 20.0 |x| special::phi(x);
    LogPhi "log_phi" 35.0 |x| special::log_phi(x);
    Probit "probit" 150.0 |p| special::probit(p);
    LogGammaCdf "log_gamma_cdf" 150.0 |shape, x| special::log_gamma_sides(shape, x).below;
    LogGammaTail "log_gamma_tail" 150.0 |shape, x| special::log_gamma_sides(shape, x).above;
    LogBetaCdf "log_beta_cdf" 250.0 |a, b, x| special::log_beta_sides(a, b, x).below;
    GammaQuantile "gamma_quantile" 8000.0 |shape, p| special::gamma_quantile(shape, p);
    BetaQuantile "beta_quantile" 12000.0 |a, b, p| special::beta_quantile(a, b, p);
}

/// Unlike `f64::min`, it passes a NaN on.
#[inline(always)]
pub fn min(a: f64, b: f64) -> f64 {
    if (a < b) | a.is_nan() { a } else { b }
}

/// Unlike `f64::max`, it passes a NaN on.
#[inline(always)]
pub fn max(a: f64, b: f64) -> f64 {
    if (a > b) | a.is_nan() { a } else { b }
}

#[inline(always)]
fn position(index: f64, extent: f64) -> f64 {
    if (index >= 1.0) & (index <= extent) & (index == index.floor()) { index - 1.0 } else { f64::NAN }
}
