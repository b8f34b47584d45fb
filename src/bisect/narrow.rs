//! Finds where a row of verdicts turns to "same", when some of them are neither good nor bad.

use anyhow::Result;
use rayon::prelude::*;

use crate::oracle::Verdict;

/// The failure shows at `first_same`, and is gone at `last_gone`; all that was tried between shows another.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Turn {
    pub last_gone: Option<usize>,
    pub first_same: usize,
    pub hidden_by: Option<String>,
}

/// The failure shows at the last of `count` places. Each round tries one place for each core.
pub(super) fn turn(
    count: usize,
    test: impl Fn(usize) -> Result<Verdict> + Sync,
    tell: &dyn Fn(usize, usize),
) -> Result<Turn> {
    let mut known = std::collections::BTreeMap::from([(count - 1, Verdict::Same)]);
    loop {
        let first_same = known
            .iter()
            .find(|(_, verdict)| **verdict == Verdict::Same)
            .map_or(0, |(place, _)| *place);
        let last_gone = known
            .range(..first_same)
            .rfind(|(_, verdict)| **verdict == Verdict::Gone)
            .map(|(place, _)| *place);
        let low = last_gone.map_or(0, |place| place + 1);
        tell(low, first_same);
        // With other failures in between, the turn can be found only above them or below them.
        let others: Vec<usize> = known
            .range(low..first_same)
            .map(|(place, _)| *place)
            .collect();
        let above = others.last().map_or(low, |place| place + 1)..first_same;
        let gap = if above.is_empty() {
            low..others.first().copied().unwrap_or(low)
        } else {
            above
        };
        if gap.is_empty() {
            let hidden_by = others.last().and_then(|place| {
                if let Verdict::Other(what) = &known[place] {
                    Some(what.clone())
                } else {
                    None
                }
            });
            return Ok(Turn {
                last_gone,
                first_same,
                hidden_by,
            });
        }
        let ways = rayon::current_num_threads().min(gap.len());
        let mut places: Vec<usize> = (1..=ways)
            .map(|way| gap.start + gap.len() * way / (ways + 1))
            .collect();
        places.dedup();
        let tried: Result<Vec<_>> = places
            .into_par_iter()
            .map(|place| Ok((place, test(place)?)))
            .collect();
        known.extend(tried?);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(verdicts: &str, last_gone: Option<usize>, first_same: usize) {
        let test = |place: usize| {
            Ok(match verdicts.as_bytes()[place] {
                b'.' => Verdict::Gone,
                b'x' => Verdict::Same,
                _ => Verdict::Other("another".into()),
            })
        };
        let hidden_by =
            (last_gone.map_or(0, |place| place + 1) < first_same).then(|| "another".to_owned());
        assert_eq!(
            turn(verdicts.len(), test, &|_, _| {}).unwrap(),
            Turn {
                last_gone,
                first_same,
                hidden_by
            },
            "{verdicts}"
        );
    }

    #[test]
    fn another_failure_is_neither_good_nor_bad() {
        check("x", None, 0);
        check(".........xxxx", Some(8), 9);
        check("??????????...xx", Some(12), 13);
        check("..xx?????????xx", Some(1), 2);
        check("....???????xxxx", Some(3), 11);
        check("?????xx", None, 5);
    }
}
