//! Whether a column of whole numbers holds amounts, codes or the numbers of the rows.
//!
//! Where it may be codes, the column is learned both as an amount and as categories. That costs
//! little if the guess is wrong.

use hashbrown::HashMap;

use super::column::FEW_VALUES;
use super::names::Hint;
use super::profile::{Cell, Profile};
use crate::model::options::{Settings, Task};
use crate::model::records::schema::Role;

/// A counter rises by one in this share of its steps, over at least this many rows. A shorter
/// run may be ages or doses.
const COUNTING: f64 = 0.9;
const COUNTED_ROWS: usize = 100;

/// Codes are at least this large, at least this many of them repeat, and a code is this many times
/// as likely to come again as the next number is to come. For an amount the two are equal.
const LARGE: f64 = 1000.0;
const REPEATED_CODES: usize = 5;
const SPIKES: usize = 5;

/// The effect of each value is tested for at most this many values, with this many rows to a value.
const MAX_TESTED_VALUES: usize = 64;
const ROWS_PER_VALUE: usize = 10;

/// The values must explain this share of the label's variance beyond what an amount would, and lie
/// this many deviations beyond chance. Tables have many columns, so chance must be ruled out firmly.
const LEAST_GAIN: f64 = 0.005;
const SIGNIFICANT: f64 = 5.0;

/// A value is left to the screen if it lies this many times the quartiles' distance from the median.
const WILD: f64 = 10.0;

/// Each of this many of the commonest classes is tested against the rest.
const TESTED_CLASSES: usize = 4;

/// The labels of the sample as numbers: one list for amounts, or an indicator for each large class.
pub(super) struct Outcome {
    pub lists: Vec<Vec<f64>>,
    is_amount: bool,
    /// Whether the options ask for the features exactly as they are.
    is_plain: bool,
}

impl Outcome {
    pub fn new(labels: &Profile, settings: &Settings) -> Self {
        let has_many =
            2 * labels.sorted.len() > labels.present && labels.levels().count() > FEW_VALUES;
        let is_amount = has_many && settings.task != Some(Task::Classification);
        let lists = if is_amount {
            // One wild label must not decide.
            let tail = labels.sorted.len() / 100;
            let (low, high) = (labels.sorted[tail], labels.sorted[labels.sorted.len() - 1 - tail]);
            let amount = |cell: &Cell| cell.number().map_or(f64::NAN, |own| own.clamp(low, high));
            vec![labels.cells.iter().map(amount).collect()]
        } else {
            let mut classes: Vec<_> = labels.counts().into_iter().collect();
            classes.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            let indicator =
                |(class, _)| labels.spelled(|_| true).map(|own| f64::from(own == class)).collect();
            classes.into_iter().take(TESTED_CLASSES).map(indicator).collect()
        };
        Self { lists, is_amount, is_plain: settings.is_paper() || !settings.scaling }
    }

    /// The tallies of each list, by the column's value.
    fn tallies(&self, profile: &Profile) -> impl Iterator<Item = Tallies> {
        let aligned = self.lists.iter().filter(|list| list.len() == profile.cells.len());
        aligned.map(|list| Tallies::new(profile, list))
    }
}

/// Any other role for a column of numbers. Only one that `may_count_rows` can be a counter by its
/// cells alone.
pub(super) fn role(
    profile: &Profile,
    name: &str,
    outcome: &Outcome,
    may_count_rows: bool,
) -> Option<Role> {
    // A few prices or discounts are the names of offers as much as amounts.
    let has_unit = profile.units().next().is_some();
    if outcome.is_plain || !(profile.is_whole_numbers() || has_unit) {
        return None;
    }
    if may_count_rows
        && !has_unit
        && !matches!(Hint::of(name), Hint::Time | Hint::Date)
        && is_counter(profile)
    {
        // In a series of amounts, a counter is the time of a trend.
        let has_trend = outcome.is_amount && outcome.tallies(profile).any(|own| own.has_trend());
        return (!has_trend).then_some(Role::Identifier);
    }
    let values = profile.levels().count();
    let is_tested =
        (3..=MAX_TESTED_VALUES).contains(&values) && profile.present >= ROWS_PER_VALUE * values;
    let has_own_effects =
        || outcome.tallies(profile).any(|own| own.has_own_effects(outcome.is_amount));
    (!has_unit && has_spikes(profile) || is_tested && has_own_effects()).then_some(Role::Coded)
}

fn is_counter(profile: &Profile) -> bool {
    let numbers: Vec<_> = profile.cells.iter().filter_map(Cell::number).collect();
    let steps = numbers.windows(2).filter(|pair| pair[1] == pair[0] + 1.0).count();
    numbers.len() >= COUNTED_ROWS
        && steps as f64 >= COUNTING * numbers.len() as f64
        && profile.levels().count() == numbers.len()
}

/// Whether large numbers that are not round repeat far more often than their neighbours occur.
fn has_spikes(profile: &Profile) -> bool {
    let mut levels: Vec<_> = profile.levels().collect();
    // The commonest value may be a zero or a sentinel among amounts.
    let commonest = (0..levels.len()).max_by_key(|&at| levels[at].1);
    commonest.into_iter().for_each(|at| _ = levels.remove(at));
    let is_code =
        |&&(value, count): &&(f64, usize)| count > 1 && value >= LARGE && value % 10.0 != 0.0;
    let repeated = levels.iter().filter(|level| level.1 > 1).count();
    let codes = levels.iter().filter(is_code).count();
    let repeats: usize = levels.iter().map(|level| level.1 - 1).sum();
    let same: usize = levels.iter().map(|level| level.1 * (level.1 - 1)).sum();
    let neighbours = levels.windows(2).filter(|pair| pair[1].0 == pair[0].0 + 1.0);
    let next: usize = neighbours.map(|pair| pair[0].1 * pair[1].1).sum();
    codes >= REPEATED_CODES
        && 2 * codes > repeated
        && 10 * repeats >= repeats + levels.len()
        && same > SPIKES * next
}

/// The rows that have one value: their count, and the mean of their outcome.
#[derive(Clone, Copy)]
struct Group {
    value: f64,
    count: f64,
    mean: f64,
}

/// An outcome by the values of a column, in ascending order, with its mean taken off.
struct Tallies {
    groups: Vec<Group>,
    rows: f64,
    /// The outcome's sum of squares.
    total: f64,
}

impl Tallies {
    fn new(profile: &Profile, outcome: &[f64]) -> Self {
        let pairs = profile.cells.iter().zip(outcome).filter(|pair| pair.1.is_finite());
        let mut pairs: Vec<_> = pairs.filter_map(|(cell, &y)| Some((cell.number()?, y))).collect();
        let [low, median, high] = [1, 2, 3].map(|at| profile.sorted[at * profile.sorted.len() / 4]);
        pairs.retain(|pair| (pair.0 - median).abs() <= WILD * (high - low).max(1.0));
        let rows = pairs.len() as f64;
        let mean = pairs.iter().map(|pair| pair.1).sum::<f64>() / rows;
        let mut sums = HashMap::<u64, [f64; 2]>::new();
        for &(value, y) in &pairs {
            let [count, sum] = sums.entry((value + 0.0).to_bits()).or_default();
            (*count, *sum) = (*count + 1.0, *sum + y - mean);
        }
        let group = |(value, [count, sum]): (u64, [f64; 2])| Group {
            value: f64::from_bits(value),
            count,
            mean: sum / count,
        };
        let mut groups: Vec<_> = sums.into_iter().map(group).collect();
        groups.sort_by(|a, b| a.value.total_cmp(&b.value));
        Self { groups, rows, total: pairs.iter().map(|pair| (pair.1 - mean).powi(2)).sum() }
    }

    /// The sum of squares that a straight line explains.
    fn linear(&self) -> f64 {
        let sum =
            |of: &dyn Fn(&Group) -> f64| self.groups.iter().map(|g| g.count * of(g)).sum::<f64>();
        let centre = sum(&|group| group.value) / self.rows;
        sum(&|g| (g.value - centre) * g.mean).powi(2) / sum(&|g| (g.value - centre).powi(2))
    }

    /// The sum of squares that the best rising curve explains, or with a negative `sign` the best
    /// falling one. It pools adjacent violators (Ayer et al. 1955).
    fn monotone(&self, sign: f64) -> f64 {
        let mut pools: Vec<Group> = Vec::new();
        for mut next in self.groups.iter().copied() {
            while let Some(last) = pools.pop_if(|last| sign * last.mean > sign * next.mean) {
                let count = last.count + next.count;
                next.mean = (last.count * last.mean + next.count * next.mean) / count;
                next.count = count;
            }
            pools.push(next);
        }
        explained(&pools)
    }

    fn has_trend(&self) -> bool {
        // That is three standard errors of a correlation.
        self.linear() * self.rows > 9.0 * self.total
    }

    /// Whether a mean for each value explains clearly more than the amount does. The probability of
    /// a class is not linear in an amount, so there any monotone effect counts as the amount's.
    fn has_own_effects(&self, is_amount: bool) -> bool {
        let by_amount =
            if is_amount { self.linear() } else { self.monotone(1.0).max(self.monotone(-1.0)) };
        let (by_value, freedom) = (explained(&self.groups), self.groups.len() as f64 - 1.0);
        if freedom < 2.0 {
            return false;
        }
        let noise = (self.total - by_value).max(0.0) / (self.rows - freedom - 1.0);
        // This is the cube-root approximation of a quantile of χ² (Wilson and Hilferty 1931).
        let spread = 2.0 / (9.0 * freedom);
        let chance = freedom * (1.0 - spread + SIGNIFICANT * spread.sqrt()).powi(3);
        by_value - by_amount > (chance * noise).max(LEAST_GAIN * self.total)
    }
}

fn explained(groups: &[Group]) -> f64 {
    groups.iter().map(|group| group.count * group.mean * group.mean).sum()
}
