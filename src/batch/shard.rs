//! Splitting a batch among machines that do not talk to each other.

use std::str::FromStr;

/// The `number`th of `count` shares, from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    /// This share of `items`, in their order. Shares differ in size by at most one, and depend only
    /// on the items' names, not on the order in which a shell listed them.
    pub fn take<T>(self, items: Vec<T>, name: impl Fn(&T) -> String) -> Vec<T> {
        let mut named: Vec<_> = items.into_iter().enumerate().collect();
        named.sort_by_cached_key(|(_, item)| name(item));
        let mut own: Vec<_> = named.into_iter().skip(self.number - 1).step_by(self.count).collect();
        own.sort_by_key(|(at, _)| *at);
        own.into_iter().map(|(_, item)| item).collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (number, count) = text.split_once('/')?;
            Some(Self { number: number.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        parse()
            .filter(|shard| (1..=shard.count).contains(&shard.number))
            .ok_or("a shard is K/N, with K from 1 to N, such as 2/4")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_are_even_cover_all_once_and_ignore_order() {
        for (size, count) in [(0, 1), (1, 3), (10, 3), (100, 7)] {
            let items: Vec<u32> = (0..size).collect();
            let mut all = Vec::new();
            for number in 1..=count {
                let shard: Shard = format!("{number}/{count}").parse().unwrap();
                let own = shard.take(items.clone(), u32::to_string);
                let mut reversed =
                    shard.take(items.iter().rev().copied().collect(), u32::to_string);
                reversed.reverse();
                assert_eq!(own, reversed);
                assert!((size / count..=size.div_ceil(count)).contains(&(own.len() as u32)));
                all.extend(own);
            }
            all.sort_unstable();
            assert_eq!(all, items);
        }
        assert!(
            ["0/2", "3/2", "1/0", "2", "a/b"].iter().all(|text| text.parse::<Shard>().is_err())
        );
    }
}
