//! Loops over vectors, written so that the compiler can use SIMD. They inline into their caller's CPU features.

/// Points that are worked on side by side: enough to fill several of the CPU's vectors.
pub const LANES: usize = 16;
pub type Lanes = [f64; LANES];

#[inline(always)]
pub fn each_lane(number: impl Fn(usize) -> f64) -> Lanes {
    let mut lanes = [0.0; LANES];
    for (i, lane) in lanes.iter_mut().enumerate() {
        *lane = number(i);
    }
    lanes
}

/// Partial sums kept apart. The compiler may not reorder one running sum, since that would change its rounding.
const SUMS: usize = 8;

#[inline(always)]
fn total(sums: [f64; SUMS]) -> f64 {
    let pairs: [f64; 4] = std::array::from_fn(|i| sums[i] + sums[i + 4]);
    (pairs[0] + pairs[2]) + (pairs[1] + pairs[3])
}

#[inline(always)]
pub fn sum(x: &[f64]) -> f64 {
    let (chunks, rest) = x.as_chunks::<SUMS>();
    let mut sums = [0.0; SUMS];
    for chunk in chunks {
        for i in 0..SUMS {
            sums[i] += chunk[i];
        }
    }
    total(sums) + rest.iter().sum::<f64>()
}

#[inline(always)]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    let ((x_chunks, x_rest), (y_chunks, y_rest)) = (x.as_chunks::<SUMS>(), y[..x.len()].as_chunks::<SUMS>());
    let rest = x_rest.iter().zip(y_rest).map(|(x, y)| x * y).sum();
    if x_chunks.is_empty() {
        return rest;
    }
    let mut sums = [0.0; SUMS];
    for (x, y) in x_chunks.iter().zip(y_chunks) {
        for i in 0..SUMS {
            sums[i] += x[i] * y[i];
        }
    }
    total(sums) + rest
}

/// x . (y - z), without the cancellation of two separate products.
#[inline(always)]
pub fn dot_of_difference(x: &[f64], y: &[f64], z: &[f64]) -> f64 {
    let [(x_chunks, x_rest), (y_chunks, y_rest), (z_chunks, z_rest)] = [x, y, z].map(<[f64]>::as_chunks::<SUMS>);
    let mut sums = [0.0; SUMS];
    for ((x, y), z) in x_chunks.iter().zip(y_chunks).zip(z_chunks) {
        for i in 0..SUMS {
            sums[i] += x[i] * (y[i] - z[i]);
        }
    }
    total(sums) + x_rest.iter().zip(y_rest).zip(z_rest).map(|((x, y), z)| x * (y - z)).sum::<f64>()
}

/// y += a x
#[inline(always)]
pub fn add_scaled(y: &mut [f64], a: f64, x: &[f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += a * x;
    }
}

/// Whether all are finite. It looks at every number, since a loop that may stop early cannot use SIMD.
#[inline(always)]
pub fn all_finite(x: &[f64]) -> bool {
    x.iter().fold(true, |finite, x| finite & (x.abs() < f64::INFINITY))
}
