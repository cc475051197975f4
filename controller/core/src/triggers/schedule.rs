//! EventBridge's `rate(…)` and `cron(…)`. Its cron has a year, `?`, `L`, `W` and `#`, and counts Sunday as 1, and
//! what matters here is exactly what it refuses, so no general parser will do.

use std::ops::RangeInclusive;

use itertools::Itertools;

const DAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const FORMS: &str =
    "write `rate(5 minutes)`, or `cron(0 9 ? * MON-FRI *)` with minute, hour, day, month, weekday, year";

/// The expression as it is sent. An error says how to write it.
pub(super) fn parse(text: &str) -> Result<String, String> {
    let text = text.trim();
    let inside = |name: &str| text.strip_prefix(name)?.trim_start().strip_prefix('(')?.strip_suffix(')');
    match (inside("rate"), inside("cron")) {
        (Some(rate), _) => self::rate(rate),
        (_, Some(cron)) => self::cron(cron),
        // What can be understood is still refused, because Unix counts weekdays in another way.
        _ => Err(match (rate(text), cron(text)) {
            (Ok(meant), _) | (_, Ok(meant)) => format!("write `{meant}`"),
            (_, Err(hint)) if text.split_whitespace().count() == 5 => hint,
            _ => FORMS.to_owned(),
        }),
    }
}

fn rate(text: &str) -> Result<String, String> {
    let (count, unit) = text.split_whitespace().collect_tuple().ok_or(FORMS)?;
    let count = count.parse::<u32>().ok().filter(|count| *count > 0).ok_or("a rate is a whole number above 0")?;
    let known = ["minute", "hour", "day"].into_iter().find(|it| it.eq_ignore_ascii_case(unit.trim_end_matches('s')));
    let right =
        format!("{}{}", known.ok_or("the units are minutes, hours and days")?, if count == 1 { "" } else { "s" });
    let rate = format!("rate({count} {right})");
    if right == unit { Ok(rate) } else { Err(format!("write `{rate}`")) }
}

fn cron(text: &str) -> Result<String, String> {
    let text = text.to_uppercase();
    match text.split_whitespace().collect_vec()[..] {
        [minute, hour, day, month, weekday] => {
            let meant = with_one_day([minute, hour, day, month, &named_weekdays(weekday), "*"])?;
            Err(format!("AWS's cron has six fields: write `{meant}`"))
        }
        [minute, hour, day, month, weekday, year] => {
            let meant = with_one_day([minute, hour, day, month, weekday, year])?;
            let is_right = (day == "?") != (weekday == "?");
            if is_right { Ok(meant) } else { Err(format!("one of day and weekday must be `?`: write `{meant}`")) }
        }
        _ => Err(FORMS.to_owned()),
    }
}

/// Puts `?` for whichever of day and weekday says nothing, and checks every field.
fn with_one_day([minute, hour, day, month, weekday, year]: [&str; 6]) -> Result<String, String> {
    let (day, weekday) = match (day, weekday) {
        ("?", "*") => ("?", "*"),
        ("?", "?") => ("*", "?"),
        (day, "*" | "?") => (day, "?"),
        ("*" | "?", weekday) => ("?", weekday),
        _ => {
            return Err("AWS takes a day or a weekday, not both: make two schedules, with `?` for the other".to_owned());
        }
    };
    let (is_day, is_weekday) =
        (|text: &str| is_value(text, &(1..=31), &[]), |text: &str| is_value(text, &(1..=7), &DAYS));
    let is_special_day = matches!(day, "?" | "L" | "LW")
        || day.strip_suffix('W').is_some_and(is_day)
        || day.strip_prefix("L-").is_some_and(is_day);
    let is_special_weekday = matches!(weekday, "?" | "L")
        || weekday.strip_suffix('L').is_some_and(is_weekday)
        || weekday.split_once('#').is_some_and(|(name, nth)| is_weekday(name) && is_value(nth, &(1..=5), &[]));
    check("minute", minute, 0..=59, &[])?;
    check("hour", hour, 0..=23, &[])?;
    check("day", if is_special_day { "*" } else { day }, 1..=31, &[])?;
    check("month", month, 1..=12, &MONTHS)?;
    check("weekday", if is_special_weekday { "*" } else { weekday }, 1..=7, &DAYS)?;
    check("year", year, 1970..=2199, &[])?;
    Ok(format!("cron({minute} {hour} {day} {month} {weekday} {year})"))
}

fn is_value(text: &str, range: &RangeInclusive<u32>, names: &[&str]) -> bool {
    names.contains(&text) || !text.starts_with('+') && text.parse().is_ok_and(|number| range.contains(&number))
}

fn check(what: &str, field: &str, range: RangeInclusive<u32>, names: &[&str]) -> Result<(), String> {
    let is_fine = |item: &str| {
        let (span, step) = item.split_once('/').unwrap_or((item, "1"));
        let is_span = span == "*" || span.splitn(2, '-').all(|end| is_value(end, &range, names));
        is_span && is_value(step, &(1..=*range.end()), &[])
    };
    if field.split(',').all(is_fine) {
        return Ok(());
    }
    let named = names.first().zip(names.last()).map(|(first, last)| format!(" or {first} to {last}"));
    let (least, most, named) = (range.start(), range.end(), named.unwrap_or_default());
    Err(format!("the {what} is from {least} to {most}{named}, with `*`, `,`, `-` and `/`"))
}

/// In Unix both 0 and 7 are Sunday.
fn named_weekdays(field: &str) -> String {
    let name = |text: &str| match text.parse::<usize>() {
        Ok(number @ 0..=7) => DAYS[number % 7].to_owned(),
        _ => text.to_owned(),
    };
    let item = |item: &str| {
        let (span, step) = item.split_at(item.find('/').unwrap_or(item.len()));
        if span == "0-7" { format!("*{step}") } else { span.split('-').map(name).join("-") + step }
    };
    field.split(',').map(item).join(",")
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn what_eventbridge_takes_is_sent_as_it_is() {
        let rates = ["rate(1 minute)", "rate(12 hours)"];
        let crons = ["0/15 * * * ? *", "0 18 ? * MON-FRI *", "0 8 L * ? 2030", "0 8 3W JAN,JUL ? *", "0 9 ? * 6#3 *"];
        for text in crons.iter().map(|cron| format!("cron({cron})")).chain(rates.map(str::to_owned)) {
            assert_eq!(parse(&text), Ok(text.clone()));
        }
    }

    #[test]
    fn what_it_refuses_gets_the_right_spelling() {
        for (typed, hint) in [
            ("0 9 * * 1-5", "`cron(0 9 ? * MON-FRI *)`"),
            ("cron(*/5 * * * *)", "`cron(*/5 * * * ? *)`"),
            ("30 2 * * 0", "`cron(30 2 ? * SUN *)`"),
            ("0 0 1 * *", "`cron(0 0 1 * ? *)`"),
            ("0 0 1 * 1", "two schedules"),
            ("cron(0 9 * * * *)", "`cron(0 9 * * ? *)`"),
            ("cron(0 9 * * MON *)", "`cron(0 9 ? * MON *)`"),
            ("cron(0 24 * * ? *)", "the hour is from 0 to 23"),
            ("cron(0 9 ? * 0 *)", "the weekday is from 1 to 7 or SUN to SAT"),
            ("rate(1 hours)", "`rate(1 hour)`"),
            ("rate(5 minute)", "`rate(5 minutes)`"),
            ("5 minutes", "`rate(5 minutes)`"),
            ("rate(30 seconds)", "the units are"),
            ("rate(0 days)", "above 0"),
            ("@daily", "write `rate(5 minutes)`, or"),
        ] {
            assert!(parse(typed).is_err_and(|found| found.contains(hint)), "{typed}: {:?}", parse(typed));
        }
    }
}
