//! exp, log and their relatives without branches or tables, so that the compiler can do many at a time.
//!
//! They are accurate to a few units in the last place. They lean on fused multiply-add, and are used only where the
//! CPU has it; elsewhere `Primitive::apply` does the same jobs one number at a time.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

use multiversion::multiversion;
use multiversion::target::target_cfg_f;

use super::primitives::Primitive::{self, *};
use super::special::HALF_LOG_TWO_PI;
use crate::vector::{LANES, Lanes, each_lane};

/// Adding 1.5 * 2^52 rounds a number to a whole one, and leaves that in the low bits of the sum.
const ROUNDER: f64 = 6_755_399_441_055_744.0;
/// log 2 - LN_2, the part that does not fit in one float.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

/// out[i] = function(x[i]), for a function of one argument.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn map(function: Primitive, out: &mut [f64], x: &[f64]) {
    let fused = target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64"));
    match function {
        Exp if fused => each(out, x, Exp),
        Expm1 if fused => each(out, x, Expm1),
        Log if fused => each(out, x, Log),
        Log1p if fused => each(out, x, Log1p),
        Softplus if fused => each(out, x, Softplus),
        Ilogit if fused => each(out, x, Ilogit),
        Tanh if fused => each(out, x, Tanh),
        Lgamma if fused && x.iter().fold(true, |all, &x| all & (x >= 0.0)) => each(out, x, Lgamma),
        _ => out.iter_mut().zip(x).for_each(|(out, &x)| *out = function.apply([x, 0.0, 0.0])),
    }
}

/// The function comes by name: one passed by value might not be inlined, and would then lose the CPU's features.
#[inline(always)]
fn each(out: &mut [f64], x: &[f64], function: Primitive) {
    match out.len() {
        0..4 => in_groups::<1>(out, x, function),
        4..LANES => in_groups::<4>(out, x, function),
        _ => in_groups::<LANES>(out, x, function),
    }
}

/// A ragged end is covered by one more group that overlaps the rest, which beats finishing one by one.
#[inline(always)]
fn in_groups<const N: usize>(out: &mut [f64], x: &[f64], function: Primitive) {
    for start in (0..out.len()).step_by(N) {
        let start = start.min(out.len() - N);
        let mut group: [f64; N] = x[start..start + N].try_into().expect("the slice has that length");
        for x in &mut group {
            *x = match function {
                Exp => exp(*x),
                Expm1 => expm1(*x),
                Log => log(*x),
                Log1p => log1p(*x),
                Softplus => softplus(*x),
                Ilogit => ilogit(*x),
                Tanh => tanh(*x),
                _ => lgamma(*x),
            };
        }
        out[start..start + N].copy_from_slice(&group);
    }
}

/// The log of the sum of the exponentials of each `width` values in turn. It suits a small width.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn logsumexp(out: &mut [f64], values: &[f64], width: usize) {
    let fused = target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64"));
    if out.len() < LANES {
        for (out, values) in out.iter_mut().zip(values.chunks_exact(width)) {
            [*out] = log_total(values.iter().map(|&value| [value]), false);
        }
        return;
    }
    for start in (0..out.len()).step_by(LANES) {
        let start = start.min(out.len() - LANES);
        let values = &values[start * width..][..LANES * width];
        let terms = (0..width).map(|k| each_lane(|i| values[i * width + k]));
        out[start..start + LANES].copy_from_slice(&log_total(terms, fused));
    }
}

/// The same for segments of any length, in every lane.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn logsumexp_in_lanes(out: &mut [Lanes], values: &[Lanes], starts: &[u32]) {
    let fused = target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64"));
    for (out, segment) in out.iter_mut().zip(starts.windows(2)) {
        *out = log_total(values[segment[0] as usize..segment[1] as usize].iter().copied(), fused);
    }
}

/// The total is relative to the largest term so far, so it cannot overflow, and the first term needs no `exp`.
#[inline(always)]
fn log_total<const N: usize>(mut terms: impl Iterator<Item = [f64; N]>, fused: bool) -> [f64; N] {
    let (mut largest, mut total) = (terms.next().unwrap_or([f64::NEG_INFINITY; N]), [1.0; N]);
    for term in terms {
        for i in 0..N {
            let gap = if term[i] == largest[i] { 0.0 } else { -(term[i] - largest[i]).abs() };
            let small = if fused { exp(gap) } else { gap.exp() };
            let is_larger = term[i] > largest[i];
            total[i] = if is_larger { total[i] * small + 1.0 } else { total[i] + small };
            largest[i] = if is_larger { term[i] } else { largest[i] };
        }
    }
    for i in 0..N {
        largest[i] += if fused { log(total[i]) } else { total[i].ln() };
    }
    largest
}

/// c[0] + c[1] x + ..., as two interleaved Horner schemes, which halves the wait for the result.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, c: [f64; N]) -> f64 {
    let mut halves = [c[N - 2], c[N - 1]];
    for k in (0..N / 2 - 1).rev() {
        halves = [halves[0].mul_add(x * x, c[2 * k]), halves[1].mul_add(x * x, c[2 * k + 1])];
    }
    halves[1].mul_add(x, halves[0])
}

/// 2^k for a whole k between -1022 and 1023, given k + ROUNDER.
#[inline(always)]
fn power_of_two(rounded: f64) -> f64 {
    f64::from_bits((rounded.to_bits() << 52).wrapping_add(1f64.to_bits()))
}

/// Write exp(x) as (1 + rest) * first * second, where the last two are powers of 2. One alone could overflow.
#[inline(always)]
fn split_exp(x: f64) -> (f64, f64, f64) {
    /// 1/2!, 1/3!, ...: the next term of the Taylor series is below 1e-17 for |r| <= log(2) / 2.
    const TAYLOR: [f64; 12] = {
        let (mut terms, mut k) = ([0.5; 12], 1);
        while k < 12 {
            terms[k] = terms[k - 1] / (k + 2) as f64;
            k += 1;
        }
        terms
    };
    let x = x.clamp(-746.0, 710.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let k = rounded - ROUNDER;
    let r = k.mul_add(-LN_2_REST, k.mul_add(-LN_2, x));
    let half = k.mul_add(0.5, ROUNDER);
    (polynomial(r, TAYLOR).mul_add(r * r, r), power_of_two(half), power_of_two(rounded - (half - ROUNDER)))
}

#[inline(always)]
fn exp(x: f64) -> f64 {
    let (rest, first, second) = split_exp(x);
    rest.mul_add(first, first) * second
}

#[inline(always)]
fn expm1(x: f64) -> f64 {
    let (rest, first, second) = split_exp(x);
    let power = first * second;
    if x > 700.0 { rest.mul_add(first, first) * second } else { rest.mul_add(power, power - 1.0) }
}

/// Write a positive normal x as 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). Returns (k, f).
#[inline(always)]
fn split_log(x: f64) -> (f64, f64) {
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let k = f64::from_bits(ROUNDER.to_bits() | (shifted >> 52)) - (ROUNDER + 1023.0);
    (k, f64::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits()) - 1.0)
}

/// k log 2 + log(1 + f), from log(1 + f) = 2 (s + s^3/3 + s^5/5 + ...) with s = f / (2 + f), at most 0.172.
#[inline(always)]
fn join_log(k: f64, f: f64) -> f64 {
    const SERIES: [f64; 10] =
        [2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13., 2. / 15., 2. / 17., 2. / 19., 2. / 21.];
    let s = f / (2.0 + f);
    // 2 s = f - s f, which keeps the division's rounding error out of the leading term.
    k.mul_add(LN_2, s.mul_add(polynomial(s * s, SERIES).mul_add(s * s, -f), f))
}

/// `ordinary` where x is positive and finite, and otherwise what log(x) should be.
#[inline(always)]
fn with_edges(x: f64, ordinary: f64) -> f64 {
    let edge = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    let large = if x < f64::INFINITY { ordinary } else { x };
    if x > 0.0 { large } else { edge }
}

#[inline(always)]
fn log(x: f64) -> f64 {
    let subnormal = x < f64::MIN_POSITIVE;
    let (k, f) = split_log(if subnormal { x * (1u64 << 54) as f64 } else { x });
    with_edges(x, join_log(if subnormal { k - 54.0 } else { k }, f))
}

#[inline(always)]
fn log1p(x: f64) -> f64 {
    let (k, f) = split_log(1.0 + x);
    with_edges(1.0 + x, join_log(k, if k == 0.0 { x } else { f }))
}

#[inline(always)]
fn softplus(x: f64) -> f64 {
    let small = exp(-x.abs());
    let (k, f) = if small > SQRT_2 - 1.0 { (1.0, small.mul_add(0.5, -0.5)) } else { (0.0, small) };
    join_log(k, f) + if x > 0.0 { x } else { 0.0 }
}

#[inline(always)]
fn ilogit(x: f64) -> f64 {
    let small = exp(-x.abs());
    (if x >= 0.0 { 1.0 } else { small }) / (1.0 + small)
}

#[inline(always)]
fn tanh(x: f64) -> f64 {
    let e = expm1(-2.0 * x.abs());
    (e / (e + 2.0)).copysign(x)
}

/// For x >= 0. Near its zero at 2 the error is small in absolute terms only, which is what a log density needs.
///
/// Below 8, lgamma(x) = x (x - 1) P(x) / Q(x) - log x, where P / Q interpolates at 19 Chebyshev points in log(1 + x)
/// and is within 2e-16. From 8 on it is Stirling's series (DLMF 5.11.1). The two share a log and a division.
#[inline(always)]
fn lgamma(x: f64) -> f64 {
    const P: [f64; 10] = [
        0.5772156649015329,
        1.7548927878636227,
        2.093797075898617,
        1.251553202827848,
        0.3982254671823204,
        0.06659942303041815,
        0.005457850586641899,
        0.0001885637761401943,
        1.9523302769022447e-06,
        1.1573755043648081e-09,
    ];
    const Q: [f64; 10] = [
        1.0,
        3.4651591736121623,
        4.83042649230233,
        3.4870224481083447,
        1.4021982391869858,
        0.3159822713365703,
        0.03838452053200227,
        0.002301273305800597,
        5.7306175359022974e-05,
        3.9753983601149253e-07,
    ];
    const STIRLING: [f64; 8] =
        [1. / 12., -1. / 360., 1. / 1260., -1. / 1680., 1. / 1188., -691. / 360360., 1. / 156., -3617. / 122400.];
    let (small, log_x) = (x < 8.0, log(x));
    let ratio = if small { polynomial(x, P) } else { 1.0 } / if small { polynomial(x, Q) } else { x };
    let near = (x * (x - 1.0)).mul_add(ratio, -log_x);
    let far = (x - 0.5).mul_add(log_x - 1.0, polynomial(ratio * ratio, STIRLING).mul_add(ratio, HALF_LOG_TWO_PI - 0.5));
    if small { near } else { far }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A CPU without fused multiply-add takes the other path, which Python's tests cannot reach on one that has it.
    #[test]
    fn the_portable_functions_agree() {
        let edges = [0.0, 1e-310, 1e-20, 709.7, 745.0, 1e300, f64::INFINITY];
        let positive: Vec<f64> = (1..2000).map(|i| f64::from(i) / 64.0).chain(edges).collect();
        for x in [positive.iter().map(|x| -x).chain([f64::NAN]).collect(), positive] {
            for function in [Exp, Expm1, Log, Log1p, Softplus, Ilogit, Tanh, Lgamma] {
                let mut found = vec![0.0; x.len()];
                map(function, &mut found, &x);
                for (&x, found) in x.iter().zip(found) {
                    let wanted = function.apply([x, 0.0, 0.0]);
                    let close = (found - wanted).abs() <= 2e-15 * wanted.abs().clamp(1.0, f64::MAX);
                    assert!(close || found == wanted || found.is_nan() && wanted.is_nan(), "{function:?}({x})");
                }
            }
        }
    }
}
