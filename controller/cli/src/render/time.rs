//! Moments and spans, as a person reads them. Times of day are in the machine's time zone.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// The two largest units, rounded to the second: `45s`, `4m 30s`, `3d 2h`.
pub fn span(duration: SignedDuration) -> String {
    let seconds = (duration.as_millis().max(0) + 500) / 1000;
    let parts = [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let largest = parts.iter().skip_while(|(number, _)| *number == 0).take(2).filter(|(number, _)| *number > 0);
    let text = itertools::join(largest.map(|(number, unit)| format!("{number}{unit}")), " ");
    if text.is_empty() { "0s".to_owned() } else { text }
}

pub fn ago(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then) {
        age if age.as_secs() < 2 => "just now".to_owned(),
        age => format!("{} ago", span(age)),
    }
}

/// `until 10:35 CET, in 4m`, with the day if it is another.
pub fn until(end: Timestamp, now: Timestamp) -> String {
    let [end_here, today] = [end, now].map(|moment| moment.to_zoned_datetime(TimeZone::system()));
    let format = if end_here.date() == today.date() { "%H:%M %Z" } else { "%a %-d %b %H:%M %Z" };
    let left = if end > now { format!("in {}", span(end.duration_since(now))) } else { "which has passed".to_owned() };
    format!("until {}, {left}", end_here.strftime(format))
}

pub fn moment(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_its_two_largest_units() {
        let spans = [-5, 0, 45, 270, 3600, 3659, 266_500].map(|seconds| span(SignedDuration::from_secs(seconds)));
        assert_eq!(spans, ["0s", "0s", "45s", "4m 30s", "1h", "1h", "3d 2h"]);
    }
}
