//! Threads that end with the call: a standing pool would deadlock in a forked loader worker.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

/// Beyond this, the threads only wait for the one that is reading.
const MOST_THREADS: usize = 8;

/// Runs `work` once on each core.
pub fn on_each_core(work: impl Fn() + Sync) {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(&work);
        }
        work();
    });
}

/// Gives each item to `work`, in no fixed order.
pub fn for_each<T>(items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    on_each_core(|| std::iter::from_fn(next).for_each(&work));
}

/// A panic in another thread surfaces when the scope ends, so poisoning tells nothing new.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
