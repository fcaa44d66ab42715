//! Run chains on threads. Each has its own generator, so neither the threads nor the clock can change a draw.

use std::sync::Mutex;
use std::time::Instant;

use crate::chain::Chain;
use crate::validate::{Invalid, require};

/// A chain's turn on a thread, after which the clock is read: about two milliseconds.
const TURN_WORK: f64 = 2e6;

/// A chain, and the row-major array that it fills.
pub struct Job<'a> {
    pub chain: &'a mut Chain,
    pub draws: &'a mut [f64],
    pub rows: usize,
    pub filled: usize,
}

impl Job<'_> {
    fn unfinished(&self) -> bool {
        self.filled < self.rows || self.chain.warming_up()
    }

    fn take_turn(&mut self, thin: u64) {
        let (width, end) = (self.chain.machine().output_size(), self.chain.work() + TURN_WORK);
        // Jobs lie side by side in memory, so threads that kept writing to them would fight over cache lines.
        let mut filled = self.filled;
        while filled < self.rows || self.chain.warming_up() {
            if self.chain.sweep(thin) {
                self.chain.record(&mut self.draws[filled * width..][..width]);
                filled += 1;
            }
            if self.chain.work() >= end {
                break;
            }
        }
        self.filled = filled;
    }
}

/// Finish each chain's warm-up and then fill its rows, until all are full or about `seconds` have passed.
pub fn advance(jobs: &mut [Job], thin: u64, cores: usize, seconds: f64) -> Result<(), Invalid> {
    require(thin > 0 && cores > 0, "thin and cores must be positive")?;
    let fits = |job: &Job| job.filled <= job.rows && job.draws.len() == job.rows * job.chain.machine().output_size();
    require(jobs.iter().all(fits), "draws needs a column for each output, and at least `filled` rows")?;

    let waiting: Vec<&mut Job> = jobs.iter_mut().filter(|job| job.unfinished()).collect();
    let (threads, waiting, started) = (cores.min(waiting.len()), Mutex::new(waiting), Instant::now());
    let lock = || waiting.lock().expect("no thread panics while it holds the queue");
    let furthest_behind = || {
        let mut waiting = lock();
        let next = (0..waiting.len()).min_by_key(|&i| waiting[i].chain.sweeps())?;
        Some(waiting.swap_remove(next))
    };
    let work = || {
        while let Some(job) = furthest_behind() {
            job.take_turn(thin);
            if job.unfinished() {
                lock().push(job);
            }
            if started.elapsed().as_secs_f64() >= seconds {
                break;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If the system has no thread to spare, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    Ok(())
}
