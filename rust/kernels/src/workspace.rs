//! Everything that instructions change.

use std::ops::Range;

use rand::{Rng as _, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};
use serde::{Deserialize, Serialize};

pub type Rng = Xoshiro256PlusPlus;

/// Stream number `stream` of a seed. Streams start at unrelated points of a cycle of length 2^256 - 1.
pub fn generator(seed: u64, stream: u64) -> Rng {
    Rng::seed_from_u64(SplitMix64::seed_from_u64(seed).next_u64() ^ stream)
}

/// What one step has done since warm-up ended; during warm-up, since the chain began.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub proposals: u64,
    pub accepted: f64,
    pub failures: u64,
    pub evaluations: u64,
    pub divergences: u64,
    pub divergent_sweeps: Vec<u64>,
}

/// Room for the kernels' temporaries. It grows on first use, so later sweeps do not allocate.
#[derive(Default)]
pub struct Scratch {
    pub floats: Vec<f64>,
    pub indices: Vec<u32>,
    /// One lane's arrays, for a kernel that takes a point at a time.
    pub lane: Vec<f64>,
}

/// The first `size` elements of a scratch buffer, holding whatever was left there.
pub fn room<T: Clone + Default>(buffer: &mut Vec<T>, size: usize) -> &mut [T] {
    if buffer.len() < size {
        buffer.resize(size, T::default());
    }
    &mut buffer[..size]
}

#[derive(Serialize, Deserialize)]
pub struct Workspace {
    pub arena: Vec<f64>,
    pub rng: Rng,
    pub tallies: Vec<Tally>,
    work: u64,
    #[serde(skip)]
    pub scratch: Scratch,
}

impl Workspace {
    pub fn new(arena: Vec<f64>, rng: Rng, tallies: usize) -> Self {
        Self { arena, rng, tallies: vec![Tally::default(); tallies], work: 0, scratch: Scratch::default() }
    }

    /// The count is a whole number, since adding floats to one place in memory would hold up the cheapest sweeps.
    #[inline(always)]
    pub fn spend(&mut self, work: f64) {
        self.work += u64::from(work as u32);
    }

    pub fn work(&self) -> f64 {
        self.work as f64
    }
}

/// The arena without bounds or borrow checks, so that one instruction can write an array while it reads others.
///
/// Builds with debug assertions do check the bounds.
#[derive(Clone, Copy)]
pub struct Arena {
    first: *mut f64,
    #[cfg(debug_assertions)]
    size: usize,
}

impl Arena {
    pub fn new(numbers: &mut [f64]) -> Self {
        Self {
            first: numbers.as_mut_ptr(),
            #[cfg(debug_assertions)]
            size: numbers.len(),
        }
    }

    /// Where some addresses start.
    #[inline(always)]
    fn start_of(self, addresses: &Range<usize>) -> *mut f64 {
        #[cfg(debug_assertions)]
        assert!(addresses.start <= addresses.end && addresses.end <= self.size, "{addresses:?} is outside the arena");
        self.first.wrapping_add(addresses.start)
    }

    /// # Safety
    /// The address must be inside the arena, and not in an array that `write` has lent.
    #[inline(always)]
    pub unsafe fn get(self, address: u32) -> f64 {
        // SAFETY: the caller vouches for the address.
        unsafe { *self.start_of(&(address as usize..address as usize + 1)) }
    }

    /// # Safety
    /// The address must be inside the arena, and not in an array that `read` or `write` has lent.
    #[inline(always)]
    pub unsafe fn set(self, address: u32, value: f64) {
        // SAFETY: the caller vouches for the address.
        unsafe { *self.start_of(&(address as usize..address as usize + 1)) = value }
    }

    /// # Safety
    /// The addresses must be inside the arena, which must outlive the result, and nothing may write to them meanwhile.
    #[inline(always)]
    pub unsafe fn read<'a>(self, addresses: &Range<usize>) -> &'a [f64] {
        // SAFETY: the caller vouches for the addresses and the lifetime.
        unsafe { std::slice::from_raw_parts(self.start_of(addresses), addresses.end - addresses.start) }
    }

    /// # Safety
    /// The addresses must be inside the arena, which must outlive the result, and nothing else may touch them.
    #[inline(always)]
    pub unsafe fn write<'a>(self, addresses: &Range<usize>) -> &'a mut [f64] {
        // SAFETY: the caller vouches for the addresses and the lifetime.
        unsafe { std::slice::from_raw_parts_mut(self.start_of(addresses), addresses.end - addresses.start) }
    }
}
