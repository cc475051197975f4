use driftless_core::model::Window;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;

use super::environments::with_prod;
use super::*;

fn gated(fields: &str) -> MemoryFiles {
    with_prod(&format!("gates: {{ window: {{ {fields} }} }}"))
}

fn in_berlin(fields: &str) -> MemoryFiles {
    gated(&format!("timezone: Europe/Berlin, {fields}"))
}

/// As a release gives it back.
fn window(files: &MemoryFiles) -> Window {
    let window = validate(files).unwrap_or_else(|invalid| panic!("{invalid}")).remove(1).admission.window;
    serde_json::from_value(serde_json::json!(window)).unwrap()
}

/// From and to Berlin's wall clock.
fn opens(files: &MemoryFiles, from: &str) -> String {
    let from = from.parse::<jiff::civil::DateTime>().unwrap().in_tz("Europe/Berlin").unwrap();
    window(files).next_open(from.timestamp()).unwrap().in_tz("Europe/Berlin").unwrap().strftime("%F %R").to_string()
}

fn calendar(events: &[&str]) -> MemoryFiles {
    let events: String =
        events.iter().map(|event| format!("BEGIN:VEVENT\nUID:one\nSUMMARY:Frei\n{event}\nEND:VEVENT\n")).collect();
    let text = format!("\u{feff}BEGIN:VCALENDAR\nVERSION:2.0\n{events}END:VCALENDAR\n\n").replace('\n', "\r\n");
    in_berlin("deny: holidays.ics").with("holidays.ics", text)
}

#[test]
fn office_hours_include_their_start_and_not_their_end() {
    let files = in_berlin("allow: Mon-Fri 09:00-17:00, deny: [2027-12-24..2027-12-27, 2027-12-29]");
    assert_eq!(opens(&files, "2027-01-04 09:00"), "2027-01-04 09:00");
    assert_eq!(opens(&files, "2027-01-08 17:00"), "2027-01-11 09:00");
    assert_eq!(opens(&files, "2027-12-23 18:00"), "2027-12-28 09:00");
    assert_eq!(opens(&files, "2027-12-28 18:00"), "2027-12-30 09:00");
}

#[test]
fn a_range_over_midnight_belongs_to_the_day_it_starts() {
    let files = in_berlin("allow: ['Wed, sat-Sunday 22:00-02:00']");
    assert_eq!(opens(&files, "2027-01-04 01:00"), "2027-01-04 01:00");
    assert_eq!(opens(&files, "2027-01-04 02:00"), "2027-01-06 22:00");
}

#[test]
fn hours_follow_the_wall_clock_when_it_jumps() {
    assert_eq!(opens(&in_berlin("allow: Sun 02:30-04:00"), "2027-03-28 01:00"), "2027-03-28 03:00");
    assert_eq!(opens(&in_berlin("allow: Sun 02:00-02:30"), "2027-03-28 01:00"), "2027-04-04 02:00");
    let repeated = window(&in_berlin("allow: Sun 02:00-02:30")).next_open("2027-10-31T02:45+02:00".parse().unwrap());
    assert_eq!(repeated, "2027-10-31T02:00+01:00".parse().ok());
}

#[test]
fn all_day_events_close_whole_days_in_the_windows_zone() {
    let files = calendar(&["DTSTART;VALUE=DATE:20271224\nDTEND;VALUE=DATE:20271227", "DTSTART;VALUE=DATE:20271227"]);
    assert_eq!(opens(&files, "2027-12-23 23:59"), "2027-12-23 23:59");
    assert_eq!(opens(&files, "2027-12-24 00:00"), "2027-12-28 00:00");
}

#[test]
fn timed_events_are_in_their_own_zone() {
    for event in [
        "DTSTART:20270601T130000Z\nDTEND:20270601T150000Z",
        "DTSTART;TZID=America/New_York:20270601T090000\nDURATION:PT2H",
        "DTSTART;TZID=\"Eastern Standard Time\":20270601T090000\nDTEND;TZID=Europe/London:20270601T160000",
        "DTSTART:20270601T150000\nDTEND:2027060\n 1T170000\nBEGIN:VALARM\nTRIGGER:-PT15M\nDURATION:PT5M\nEND:VALARM",
    ] {
        assert_eq!(opens(&calendar(&[event]), "2027-06-01 14:59"), "2027-06-01 14:59", "{event}");
        assert_eq!(opens(&calendar(&[event]), "2027-06-01 15:00"), "2027-06-01 17:00", "{event}");
    }
}

#[test]
fn yearly_rules_follow_weekdays_exceptions_and_ends() {
    let thanksgiving = "DTSTART;VALUE=DATE:19701126\nRRULE:FREQ=YEARLY;BYMONTH=11;\n BYDAY=4TH;UNTIL=20301128\nEXDATE;VALUE=DATE:20281123,20291122";
    let files =
        calendar(&[thanksgiving, "DTSTART;VALUE=DATE:20200525\nRRULE:FREQ=YEARLY;BYDAY=MO;BYMONTH=5;BYSETPOS=-1"]);
    for (day, is_shut) in [
        ("2027-11-25", true),
        ("2027-11-26", false),
        ("2029-11-22", false),
        ("2030-11-28", true),
        ("2031-11-27", false),
        ("2055-05-31", true),
    ] {
        let noon = format!("{day} 12:00");
        assert_eq!(opens(&files, &noon) != noon, is_shut, "{day}");
    }
}

#[test]
fn a_repeating_event_keeps_its_hours_and_can_be_moved_or_cancelled() {
    let files = calendar(&[
        "DTSTART;TZID=Europe/Berlin:20270104T100000\nDURATION:PT1H\nRRULE:FREQ=WEEKLY",
        "RECURRENCE-ID:20270111T090000Z\nDTSTART;TZID=Europe/Berlin:20270111T140000\nDURATION:PT1H",
        "RECURRENCE-ID;TZID=Europe/Berlin:20270118T100000\nDTSTART;TZID=Europe/Berlin:20270118T100000\nDURATION:PT1H\nSTATUS:CANCELLED",
    ]);
    assert_eq!(opens(&files, "2027-07-05 10:00"), "2027-07-05 11:00");
    assert_eq!(opens(&files, "2027-01-11 10:00"), "2027-01-11 10:00");
    assert_eq!(opens(&files, "2027-01-11 14:00"), "2027-01-11 15:00");
    assert_eq!(opens(&files, "2027-01-18 10:00"), "2027-01-18 10:00");
}

#[test]
fn bad_windows_are_refused() {
    let cases = [
        ("timezone: Europe/Berln", "6: unknown time zone `Europe/Berln` (did you mean `Europe/Berlin`?)"),
        ("timezone: Berlin", "did you mean `Europe/Berlin`?"),
        ("allow: []", "never opens"),
        ("allow: Mon 09:00-09:00", "never open"),
        ("allow: Mo-Fr 09:00-17:00", "the days are Mon"),
        ("allow: Mon 9-17", "from 00:00 to 24:00"),
        ("deny: 24.12.2027", "write a day as 2027-12-24"),
        ("deny: 2027-02-30", "write a day as"),
        ("deny: 2027-12-26..2027-12-24", "ends before it starts"),
        ("deny: gone.ics", "does not exist"),
    ];
    for (fields, expected) in cases {
        assert_refused(&gated(fields), expected);
    }
}

#[test]
fn a_calendar_that_cannot_be_followed_is_refused() {
    let cases = [
        ("DTSTART;VALUE=DATE:20270101\nRRULE:FREQ=DAILY", "never opens"),
        ("DTEND;VALUE=DATE:20270101", "has an event, `Frei`, without a start"),
        ("DTSTART;VALUE=DATE:20270230", "a date that does not exist"),
        ("DTSTART:20270101T100000Z\nRRULE:FREQ=WEEKLY;BYDAY=月", "RRULE that cannot be read"),
        ("DTSTART:tomorrow", "DTSTART is not a date"),
        ("DTSTART;TZID=Atlantis:20270101T100000", "unknown time zone `Atlantis`"),
        ("DTSTART:20270101T100000Z\nRRULE:FREQ=SECONDLY", "repeats within a day"),
        ("DTSTART:20270101T100000Z\nRRULE:FREQ=YEARLY;BYDAY=4THU", "RRULE that cannot be read"),
        ("DTSTART:20270101T100000Z\nRRULE:FREQ=YEARLY;BYMONTH=13", "RRULE that cannot be read"),
        ("DTSTART:20270101T100000Z\nDURATION:P4000000000W", "never opens"),
    ];
    for (event, expected) in cases {
        assert_refused(&calendar(&[event]), expected);
    }
    for text in [
        "",
        "<html>",
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\n",
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\nEND:VEVENT\n",
    ] {
        assert_refused(&calendar(&[]).with("holidays.ics", text), "6: `holidays.ics` ");
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Against a walk along the wall clock, around changes of daylight saving.
    #[test]
    fn a_window_opens_at_the_first_quarter_hour_that_it_allows(
        (zone, change) in prop::sample::select(vec![
            ("Europe/Berlin", "2027-03-28T00:00Z"),
            ("Europe/Berlin", "2027-10-31T00:00Z"),
            ("America/Santiago", "2027-09-05T00:00Z"),
            ("Australia/Lord_Howe", "2027-04-04T00:00Z"),
        ]),
        (first_day, more_days) in (0..7_i32, 0..7_i32),
        (from, length) in (0..96_i32, 1..96_i32),
        (start, denied) in (-200..100_i64, -2..3_i64),
    ) {
        let change: Timestamp = change.parse().unwrap();
        let denied = (change + SignedDuration::from_hours(24 * denied)).in_tz(zone).unwrap().date();
        let day = |index: i32| ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"][index as usize % 7];
        let time = |quarter: i32| format!("{:02}:{:02}", quarter % 96 / 4, quarter % 4 * 15);
        let allow = format!("{}-{} {}-{}", day(first_day), day(first_day + more_days), time(from), time(from + length));
        let window = window(&gated(&format!("timezone: {zone}, allow: {allow}, deny: {denied}")));

        let is_open = |moment: &Timestamp| {
            let clock = moment.in_tz(zone).unwrap();
            let weekday = i32::from(clock.weekday().to_monday_zero_offset());
            let quarter = weekday * 96 + i32::from(clock.hour()) * 4 + i32::from(clock.minute()) / 15;
            let in_hours = (first_day..=first_day + more_days).any(|day| (quarter - day * 96 - from).rem_euclid(7 * 96) < length);
            in_hours && clock.date() != denied
        };
        let mut quarters = (start..).map(|quarter| change + SignedDuration::from_mins(15 * quarter)).peekable();
        prop_assert_eq!(window.next_open(*quarters.peek().unwrap()), quarters.find(is_open));
    }
}
