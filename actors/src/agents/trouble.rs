//! Telling a usage limit, a bad login and an overload apart in the words of a failed turn.

use jiff::{
    Span, Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, Time},
    tz::TimeZone,
};
use regex_lite::{Captures, Regex};

use crate::{agents::Failure, secrets::redact};

const LIMIT: &str =
    r"(usage|rate|session|weekly|hour|your)[ _]limit|too many requests|quota|resource.exhausted";
const LOGIN: &str = r"unauthori[sz]ed|authenticat|(invalid|incorrect)[ _]api[ _]key|api key (not valid|is missing)|not logged in|/login|(log|sign) ?in again|missing environment variable";
const OVERLOAD: &str = r"overloaded|high demand|at capacity|connection (error|refused|failed)|unable to connect|stream disconnected|error sending request|timed out";
const UNPAID: &str = r"out of (extra usage|(usage )?credits)|credit balance|insufficient.(quota|credits|balance)|spend(ing)? (cap|limit)|credits are required";
/// OpenAI says this of an empty account, and Google of a limit that lifts in a minute.
pub const BILLING: &str = "plan and billing";
const TOO_LONG: &str = r"(prompt|input) is too long|context.(window|length)|request.too.large|input token count.*exceeds";
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const MAX_DETAIL: usize = 1000;

impl Failure {
    /// Whether the agent's account needs money, which no wait will bring.
    pub fn is_out_of_credit(&self) -> bool {
        matches!(self, Self::Broken(detail) if is_unpaid(detail) || detail.contains(BILLING))
    }
}

/// What kind of failure an agent's error is. `status` is its HTTP status, and `lifts` the end of a
/// usage limit, if it gives those apart from its words.
pub fn classify(
    status: Option<u64>,
    lifts: Option<Timestamp>,
    text: &str,
    now: &ZonedDateTime,
) -> Failure {
    let detail = detail(text);
    let says = |pattern| find(pattern, &detail).is_some();
    let status = status.or_else(|| find(r"status:? (\d{3})\b", &detail)?[1].parse().ok());
    let until = lifts.or_else(|| reset(&detail, now));
    match status {
        Some(401) => Failure::Unauthorised(detail),
        Some(500..600) => Failure::Overloaded(detail),
        // A plan that has a reset goes on by itself, although its credits are spent.
        _ if is_unpaid(&detail) && until.is_none() => Failure::Broken(detail),
        // Another try would send the same.
        _ if says(TOO_LONG) => Failure::Broken(format!(
            "{}. Set `handoff = \"files\"` or choose a model with more room, and use --reload",
            detail.trim_end_matches('.')
        )),
        _ if status == Some(429) || says(LIMIT) || is_unpaid(&detail) => {
            Failure::Limited { until, detail }
        }
        _ if says(LOGIN) => Failure::Unauthorised(detail),
        None if says(OVERLOAD) => Failure::Overloaded(detail),
        _ => Failure::Crashed(detail),
    }
}

pub fn is_unpaid(text: &str) -> bool {
    find(UNPAID, text).is_some()
}

/// As much of an agent's error as a failure keeps.
pub fn detail(text: &str) -> String {
    let mut detail = redact(text.trim());
    detail.truncate(detail.floor_char_boundary(MAX_DETAIL));
    detail
}

fn find<'t>(pattern: &str, text: &'t str) -> Option<Captures<'t>> {
    Regex::new(&format!("(?i){pattern}")).expect("a valid pattern").captures(text)
}

fn reset(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    after_span(text, now).or_else(|| at_clock_time(text, now)).or_else(|| on_date(text))
}

/// `regain access on 2027-01-01 at 00:00 UTC`
fn on_date(text: &str) -> Option<Timestamp> {
    let parts = find(r"on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC", text)?;
    format!("{}T{}Z", &parts[1], &parts[2]).parse().ok()
}

/// `try again in 2 days 17 hours 14 minutes`
fn after_span(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let span = find(r"(?:(?:again|resets|retry) in|reset after) ((?:[\d.]+ ?[a-z]+,? ?)+)", text)?;
    let span: Span = span[1].trim_end_matches([',', ' ']).parse().ok()?;
    Some(now.checked_add(span).ok()?.timestamp())
}

/// `resets 1:30am (Asia/Dhaka)`, `resets Oct 9, 10am` or `try again at Dec 27th, 2026 3:05 PM`
fn at_clock_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let pattern = r"(?:resets?|again)(?: at)? (?:([a-z]{3})[a-z]* (\d+)[a-z]*,? (?:(\d{4}) )?(?:at )?)?(\d+)(?::(\d\d))? ?([ap])m(?: \(([^)]+)\))?";
    let parts = find(pattern, text)?;
    let number = |group| parts.get(group)?.as_str().parse::<i8>().ok();
    let zone = match parts.get(7) {
        Some(name) => TimeZone::get(name.as_str()).ok()?,
        None => now.time_zone().clone(),
    };
    let hour = number(4)? % 12 + if parts[6].eq_ignore_ascii_case("p") { 12 } else { 0 };
    let time = Time::new(hour, number(5).unwrap_or(0), 0, 0).ok()?;
    let today = now.with_time_zone(zone.clone()).date();
    let (date, period) = match parts.get(1) {
        Some(month) => {
            let month =
                (1..).zip(MONTHS).find(|(_, name)| month.as_str().eq_ignore_ascii_case(name))?;
            let year =
                parts.get(3).map_or(Some(today.year()), |year| year.as_str().parse().ok())?;
            (Date::new(year, month.0, number(2)?).ok()?, i64::from(parts.get(3).is_none()).years())
        }
        None => (today, 1.day()),
    };
    // The text drops the seconds, so the limit lifts within the minute that it names.
    let stated =
        date.to_datetime(time).to_zoned_datetime(zone).ok()?.checked_add(1.minute()).ok()?;
    // A time that has only just passed is a clock's drift, not tomorrow.
    let long_past = stated.checked_add(10.minutes()).ok()? < *now;
    Some(if long_past { stated.checked_add(period).ok()? } else { stated }.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: Option<u64>, text: &str) -> String {
        match classify(status, None, text, &"2026-12-25T12:00Z[UTC]".parse().unwrap()) {
            Failure::Limited { until: Some(until), .. } => until.to_string(),
            other => format!("{other:?}").split([' ', '(']).next().unwrap().into(),
        }
    }

    #[test]
    fn each_cli_s_words() {
        for (status, text, expected) in [
            (Some(429), "API Error: Request rejected (429)", "Limited"),
            (None, "exceeded retry limit, last status: 429 Too Many Requests", "Limited"),
            (None, "You've hit your limit · resets 1:30am (Asia/Dhaka)", "2026-12-25T19:31:00Z"),
            (None, "Weekly limit reached · resets Jan 2, 12pm (UTC)", "2027-01-02T12:01:00Z"),
            (None, "Usage limit. Try again in 2 days 17 hours 14 minutes.", "2026-12-28T05:14:00Z"),
            (None, "Usage limit. Try again at Dec 27th, 2026 3:05 PM.", "2026-12-27T15:06:00Z"),
            (None, "Usage limit. Try again at 11:58 AM.", "2026-12-25T11:59:00Z"),
            (None, "Usage limit. Try again at 9:00 AM.", "2026-12-26T09:01:00Z"),
            (
                Some(400),
                "API usage limits. You will regain access on 2027-01-01 at 00:00 UTC.",
                "2027-01-01T00:00:00Z",
            ),
            (None, "Usage limit, resets 99:99pm (Nowhere/Land)", "Limited"),
            (None, "unexpected status 401 Unauthorized: bad key", "Unauthorised"),
            (None, "Not logged in · Please run /login", "Unauthorised"),
            (Some(529), "API Error", "Overloaded"),
            (None, "We’re currently experiencing high demand", "Overloaded"),
            (Some(400), "Prompt is too long: 429000 tokens", "Broken"),
            (None, "Codex ran out of room in the model's context window.", "Broken"),
            (Some(429), "You're out of usage credits. Run /usage-credits", "Broken"),
            (Some(429), "You're out of extra usage · resets 1pm (UTC)", "2026-12-25T13:01:00Z"),
            (
                Some(429),
                "You exceeded your current quota, please check your plan and billing",
                "Limited",
            ),
            (Some(400), "No such tool", "Crashed"),
        ] {
            assert_eq!(kind(status, text), expected, "{text}");
        }
    }
}
