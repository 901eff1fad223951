//! Times, memory and recall.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// How long each of one or more requests took, in ascending order.
pub(crate) struct Latencies(Vec<Duration>);

impl Latencies {
    /// Times `count` requests, one after another. Each is given its number.
    pub(crate) async fn of(
        count: usize,
        mut request: impl AsyncFnMut(usize) -> Result<()>,
    ) -> Result<Self> {
        let mut times = Vec::with_capacity(count);
        for number in 0..count {
            let began = Instant::now();
            request(number).await?;
            times.push(began.elapsed());
        }
        Ok(times.into_iter().collect())
    }

    pub(crate) fn median_ms(&self) -> f64 {
        self.percentile_ms(50)
    }

    /// By nearest rank.
    pub(crate) fn percentile_ms(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
    }

    pub(crate) fn merge(parts: Vec<Self>) -> Self {
        parts.into_iter().flat_map(|part| part.0).collect()
    }
}

impl std::fmt::Display for Latencies {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} ms median, {:.2} ms p99", self.median_ms(), self.percentile_ms(99))
    }
}

impl FromIterator<Duration> for Latencies {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut times = Vec::from_iter(times);
        times.sort_unstable();
        Self(times)
    }
}

pub(crate) fn per_second(count: usize, elapsed: Duration) -> f64 {
    count as f64 / elapsed.as_secs_f64()
}

/// Does the work, and takes a sample at its start and then ten times a second.
pub(crate) async fn sampling<T, S>(
    work: impl Future<Output = Result<T>>,
    sample: impl AsyncFn() -> Result<S>,
) -> Result<(T, Vec<S>)> {
    let mut samples = vec![sample().await?];
    let watch = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            samples.push(sample().await?);
        }
    };
    let outcome: Result<T> = tokio::select! {
        outcome = work => outcome,
        failure = watch => failure,
    };
    Ok((outcome?, samples))
}

/// A process's resident memory, in millions of bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Resident {
    pub(crate) now: f64,
    pub(crate) peak: f64,
}

impl Resident {
    pub(crate) fn of(pid: u32) -> Result<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
        let megabytes = |field: &str| -> Result<f64> {
            let value = status.lines().find_map(|line| line.strip_prefix(field));
            let value = value.with_context(|| format!("process {pid} has ended"))?;
            Ok(value.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
        };
        Ok(Self { now: megabytes("VmRSS:")?, peak: megabytes("VmHWM:")? })
    }
}

impl std::fmt::Display for Resident {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.0} MB, {:.0} MB at its peak", self.now, self.peak)
    }
}

/// The share of the relevant items that were found.
pub(crate) fn recall(relevant: &[String], found: &[&str]) -> f64 {
    let hits = relevant.iter().filter(|item| found.contains(&item.as_str()));
    hits.count() as f64 / relevant.len() as f64
}

/// That of all of a process's threads.
pub(crate) fn processor_time(pid: u32) -> Result<Duration> {
    time_in_stat(pid, 11)
}

/// That of the children which this process has waited for.
pub(crate) fn processor_time_of_children() -> Result<Duration> {
    time_in_stat(std::process::id(), 13)
}

/// The sum of two fields, counted from the one after the process's name.
fn time_in_stat(pid: u32, first_field: usize) -> Result<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, fields) = stat.rsplit_once(')').context("a process has no name")?;
    let ticks = fields.split_whitespace().skip(first_field).take(2).map(str::parse::<u32>);
    Ok(TICK * ticks.sum::<Result<u32, _>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let latencies: Latencies = (1..=200).rev().map(Duration::from_secs).collect();
        assert_eq!((latencies.median_ms(), latencies.percentile_ms(99)), (100e3, 198e3));
    }

    #[test]
    fn recall_counts_each_relevant_item_once() {
        assert_eq!(recall(&["a".into(), "b".into()], &["a", "a", "c"]), 0.5);
    }
}
