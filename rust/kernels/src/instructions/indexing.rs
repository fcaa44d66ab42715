//! Take and Put, whose indices are known only at run time.

/// An index as a whole number; out of any range if it is negative or NaN.
#[inline(always)]
fn slot(index: f64) -> usize {
    if index >= 0.0 { index as u32 as usize } else { usize::MAX }
}

pub fn take(out: &mut [f64], table: &[f64], index: &[f64]) {
    for (out, &index) in out.iter_mut().zip(index) {
        *out = table.get(slot(index)).copied().unwrap_or(f64::NAN);
    }
}

pub fn put(out: &mut [f64], values: &[f64], index: &[f64]) {
    out.fill(0.0);
    for (value, &index) in values.iter().zip(index) {
        if let Some(sum) = out.get_mut(slot(index)) {
            *sum += value;
        }
    }
}
