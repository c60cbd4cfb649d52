//! How long a forge asks to be left alone.

use std::time::Duration;

use jiff::Timestamp;

use super::Response;

/// The share of the rate limit that a daemon leaves to the user, as its divisor.
const RESERVE: u64 = 4;

/// The time before which `answer` asks for no further request.
pub(super) fn pause_after(
    answer: &Response,
    now: Timestamp,
    leaves_reserve: bool,
) -> Option<Timestamp> {
    let number = |name: &str| answer.headers.get(name)?.parse::<u32>().ok().map(u64::from);
    let after = |seconds| now.checked_add(Duration::from_secs(seconds)).ok();
    if let Some(wait) = answer.headers.get("retry-after") {
        let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(wait).ok();
        return number("retry-after").and_then(after).or_else(date);
    }
    let reserve =
        number("x-ratelimit-limit").filter(|_| leaves_reserve).map_or(0, |limit| limit / RESERVE);
    if number("x-ratelimit-remaining").is_some_and(|left| left <= reserve) {
        Timestamp::from_second(number("x-ratelimit-reset")? as i64).ok()
    } else if answer.status == 429 || (answer.status == 403 && answer.body.contains("rate limit")) {
        after(120)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_as_long_as_the_forge_says() {
        let low = [
            ("x-ratelimit-limit", "5000"),
            ("x-ratelimit-remaining", "1000"),
            ("x-ratelimit-reset", "900"),
        ];
        for (status, headers, leaves_reserve, expected) in [
            (403, &[("retry-after", "30")][..], false, Some(30)),
            (503, &[("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT")], false, Some(60)),
            (429, &[], false, Some(120)),
            (403, &[], true, None),
            (200, &low, true, Some(900)),
            (200, &low, false, None),
        ] {
            let headers =
                headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
            let pause = pause_after(
                &Response { status, headers, body: String::new() },
                Timestamp::UNIX_EPOCH,
                leaves_reserve,
            );
            assert_eq!(pause.map(|until| until.as_second()), expected, "{status}");
        }
    }
}
