//! What a column's name says about its role. A name only decides what the cells leave open.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hint {
    /// What pandas and R call the names of their rows.
    RowNumber,
    /// `id` or `order_id`: an identifier if it never repeats, and else a category.
    Identifier,
    /// `user_id`: the same, but it is more likely to repeat in later rows.
    Subject,
    /// `index` or `row`: an identifier if it never repeats.
    Counter,
    /// `zip` or `store_code`: numbers that are categories.
    Code,
    Date,
    /// `year`, `t` or `step`: a counter under such a name is a trend.
    Time,
    Text,
    None,
}

const IDENTIFIERS: [&str; 5] = ["id", "uuid", "guid", "rowid", "uid"];
const SUBJECTS: [&str; 20] = [
    "user", "customer", "client", "member", "account", "person", "patient", "subject", "student",
    "player", "employee", "store", "shop", "item", "product", "device", "sensor", "station",
    "site", "company",
];
const COUNTERS: [&str; 13] = [
    "index",
    "idx",
    "row",
    "rownames",
    "rownum",
    "rownumber",
    "counter",
    "serial",
    "serialno",
    "sno",
    "no",
    "nr",
    "#",
];
const CODES: [&str; 7] = ["zip", "zipcode", "postcode", "plz", "code", "sku", "fips"];
const TIMES: [&str; 12] = [
    "t",
    "x",
    "time",
    "timestamp",
    "ts",
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "period",
    "step",
];
const TEXTS: [&str; 12] = [
    "text",
    "review",
    "comment",
    "message",
    "description",
    "title",
    "subject",
    "body",
    "sentence",
    "tweet",
    "content",
    "query",
];

/// The words of a name in lower case, whether it is written `user_id`, `User ID` or `userId`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((follows_lower && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        follows_lower = letter.is_lowercase();
    }
    let parts = spaced.split(|c: char| !c.is_alphanumeric() && c != '#');
    parts.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl Hint {
    /// Like [`Self::of`], for the column at this place. A first one with no name has those of the rows.
    pub fn at(place: usize, name: &str) -> Self {
        if place == 0 && name.is_empty() { Self::RowNumber } else { Self::of(name) }
    }

    pub fn of(name: &str) -> Self {
        let words = words(name);
        let (Some(first), Some(last)) = (words.first(), words.last()) else {
            return Self::None;
        };
        let (first, last, joined) = (first.as_str(), last.as_str(), words.concat());
        if name.starts_with("Unnamed: 0") || name.starts_with("__index_level_") {
            Self::RowNumber
        } else if IDENTIFIERS.contains(&last) || first == "id" {
            if words.iter().any(|word| SUBJECTS.contains(&word.as_str())) {
                Self::Subject
            } else {
                Self::Identifier
            }
        } else if COUNTERS.contains(&joined.as_str()) {
            Self::Counter
        } else if words.iter().rev().nth(1).is_some_and(|word| word == "to" || word == "of") {
            // `sales_to_date` and `lines_of_code` are amounts.
            Self::None
        } else if CODES.contains(&last) {
            Self::Code
        } else if matches!(last, "date" | "datetime") {
            Self::Date
        } else if TIMES.contains(&last) {
            Self::Time
        } else if TEXTS.contains(&last) {
            Self::Text
        } else {
            Self::None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_count() {
        for name in ["id", "PassengerId", "MGR_ID", "Order ID", "id_ticket"] {
            assert_eq!(Hint::of(name), Hint::Identifier, "{name}");
        }
        for name in ["paid", "humid", "price_index", "sales_to_date", "lines_of_code", "%"] {
            assert_eq!(Hint::of(name), Hint::None, "{name}");
        }
    }
}
