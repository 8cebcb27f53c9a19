//! Work on every core, with results in order.
//!
//! The threads end with the call: a standing pool would deadlock in a forked loader worker.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

/// Beyond this, the threads only wait for the one that is reading.
const MOST_THREADS: usize = 8;

/// A panic in another thread surfaces when the scope ends, so poisoning tells nothing new.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes items from `next`, one thread at a time, and gives each to `work`. Both get the thread's own scratch space.
/// `merge` gets the results in the items' order, and what it breaks with, if it does, is returned.
pub fn map_in_order<Scratch: Default, Item, Done: Send, End: Send>(
    next: impl FnMut(&mut Scratch) -> Option<Item> + Send,
    work: impl Fn(Item, &mut Scratch) -> Done + Sync,
    merge: impl FnMut(Done) -> ControlFlow<End> + Send,
) -> Option<End> {
    let source = Mutex::new((next, 0..));
    let sink = Mutex::new((merge, BTreeMap::new(), 0, None));
    let stop = AtomicBool::new(false);
    let take = |scratch: &mut Scratch| {
        let (next, indices) = &mut *lock(&source);
        next(scratch).zip(indices.next())
    };
    let run = || {
        let mut scratch = Scratch::default();
        while !stop.load(Relaxed)
            && let Some((item, index)) = take(&mut scratch)
        {
            let done = work(item, &mut scratch);
            let (merge, waiting, merged, end) = &mut *lock(&sink);
            waiting.insert(index, done);
            while end.is_none()
                && let Some(done) = waiting.remove(merged)
            {
                *end = merge(done).break_value();
                *merged += 1u64;
            }
            stop.store(end.is_some(), Relaxed);
        }
    };
    let threads = if cfg!(fuzzing) { 1 } else { thread::available_parallelism().map_or(1, usize::from) };
    thread::scope(|scope| {
        for _ in 1..threads.min(MOST_THREADS) {
            scope.spawn(run);
        }
        run();
    });
    lock(&sink).3.take()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_arrive_in_order_until_the_first_break() {
        let (mut items, mut seen) = (0.., Vec::new());
        let merge = |square: u64| {
            seen.push(square);
            if square == 1_000_000 { ControlFlow::Break("end") } else { ControlFlow::Continue(()) }
        };
        assert_eq!(map_in_order(|(): &mut ()| items.next(), |item: u64, ()| item * item, merge), Some("end"));
        assert_eq!(seen, (0..=1000).map(|item| item * item).collect::<Vec<_>>());
    }
}
