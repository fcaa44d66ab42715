//! A function of each segment of an array.

use std::ops::Range;

use multiversion::multiversion;

use crate::costs;
use crate::expr::primitives::{Primitive, max, min};
use crate::expr::simd;
use crate::expr::variates::random_uniform;
use crate::program::SegmentFunction;
use crate::workspace::{Rng, Scratch, room};

/// Segments that are exponentiated together: enough to fill the SIMD lanes, and few enough to stay in cache.
const BATCH: usize = 256;
/// The longest segments for `simd::logsumexp`, which goes along each one term by term.
const SHORT: usize = 6;

pub struct Segments {
    pub function: SegmentFunction,
    /// They count from the start of the first segment.
    pub starts: Vec<u32>,
    /// The length of every segment if they all agree, and otherwise 0.
    width: usize,
}

impl Segments {
    pub fn new(function: SegmentFunction, starts: &[u32]) -> Self {
        let width = starts.get(1).map_or(0, |second| second - starts[0]);
        let equal = starts.windows(2).all(|pair| pair[1] - pair[0] == width);
        let starts = starts.iter().map(|start| start - starts[0]).collect();
        Self { function, starts, width: if equal { width as usize } else { 0 } }
    }

    pub fn work(&self) -> f64 {
        let count = self.starts.len() - 1;
        if self.is_short_logsumexp() {
            return costs::short_logsumexp(count, self.width);
        }
        costs::segments(self.function, count, self.starts[count])
    }

    fn is_short_logsumexp(&self) -> bool {
        self.function == SegmentFunction::Logsumexp && (1..=SHORT).contains(&self.width)
    }

    pub fn run(&self, out: &mut [f64], values: &[f64], rng: &mut Rng, scratch: &mut Scratch) {
        if self.is_short_logsumexp() {
            return simd::logsumexp(out, values, self.width);
        }
        let segments = self.starts.windows(2).map(|pair| pair[0] as usize..pair[1] as usize);
        let mut reduce = |empty: f64, operation: fn(f64, f64) -> f64| {
            for (out, segment) in out.iter_mut().zip(segments.clone()) {
                *out = values[segment].iter().copied().fold(empty, operation);
            }
        };
        match self.function {
            SegmentFunction::Max => reduce(f64::NEG_INFINITY, max),
            SegmentFunction::Min => reduce(f64::INFINITY, min),
            SegmentFunction::Prod => reduce(1.0, |a, b| a * b),
            SegmentFunction::Logsumexp | SegmentFunction::Categorical => {
                for (batch, out) in out.chunks_mut(BATCH).enumerate() {
                    let starts = &self.starts[batch * BATCH..][..out.len() + 1];
                    let values = &values[starts[0] as usize..starts[out.len()] as usize];
                    let rng = (self.function == SegmentFunction::Categorical).then_some(&mut *rng);
                    let room = room(&mut scratch.floats, 2 * (values.len() + out.len()));
                    log_weights(out, values, starts, self.width, rng, room);
                }
            }
            SegmentFunction::Sort | SegmentFunction::Order => {
                for segment in segments {
                    let (out, values) = (&mut out[segment.clone()], &values[segment]);
                    order(out, values);
                    if self.function == SegmentFunction::Sort {
                        out.iter_mut().for_each(|out| *out = values[*out as usize - 1]);
                    }
                }
            }
        }
    }
}

/// The stable sorting permutation, from 1, with NaN last.
fn order(out: &mut [f64], values: &[f64]) {
    out.iter_mut().enumerate().for_each(|(i, out)| *out = (i + 1) as f64);
    out.sort_unstable_by(|i, j| {
        let (a, b) = (values[*i as usize - 1], values[*j as usize - 1]);
        a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan())).then(i.total_cmp(j))
    });
}

/// Categorical if there is a generator, and otherwise logsumexp. Common widths get loops of a known length.
#[multiversion(targets("x86_64+avx2+fma"))]
fn log_weights(out: &mut [f64], values: &[f64], starts: &[u32], width: usize, rng: Option<&mut Rng>, room: &mut [f64]) {
    match width {
        2 => weigh(out, values, |s| 2 * s..2 * s + 2, rng, room),
        3 => weigh(out, values, |s| 3 * s..3 * s + 3, rng, room),
        4 => weigh(out, values, |s| 4 * s..4 * s + 4, rng, room),
        _ => weigh(out, values, |s| (starts[s] - starts[0]) as usize..(starts[s + 1] - starts[0]) as usize, rng, room),
    }
}

#[inline(always)]
fn weigh(
    out: &mut [f64],
    values: &[f64],
    segment: impl Fn(usize) -> Range<usize>,
    rng: Option<&mut Rng>,
    room: &mut [f64],
) {
    let (shifted, room) = room.split_at_mut(values.len());
    let (weights, room) = room.split_at_mut(values.len());
    let (largest, totals) = room.split_at_mut(out.len());
    // Weights are relative to the largest in their segment, so that they cannot overflow.
    for (s, largest) in largest.iter_mut().enumerate() {
        let values = &values[segment(s)];
        *largest = values.iter().fold(f64::NEG_INFINITY, |top, &x| if x > top { x } else { top });
        for (shifted, &x) in shifted[segment(s)].iter_mut().zip(values) {
            *shifted = if x == *largest { 0.0 } else { x - *largest };
        }
    }
    simd::map(Primitive::Exp, weights, shifted);

    if let Some(rng) = rng {
        for (s, out) in out.iter_mut().enumerate() {
            let (cumulative, mut total) = (&mut weights[segment(s)], 0.0);
            for weight in cumulative.iter_mut() {
                total += if *weight > 0.0 { *weight } else { 0.0 };
                *weight = total;
            }
            let level = random_uniform(rng) * total;
            let position = cumulative.iter().fold(1, |position, &sum| position + u32::from(sum < level));
            *out = if largest[s] > f64::NEG_INFINITY { f64::from(position) } else { f64::NAN };
        }
    } else {
        for (s, total) in totals.iter_mut().enumerate() {
            *total = weights[segment(s)].iter().sum();
        }
        simd::map(Primitive::Log, out, totals);
        out.iter_mut().zip(largest).for_each(|(out, largest)| *out += *largest);
    }
}
