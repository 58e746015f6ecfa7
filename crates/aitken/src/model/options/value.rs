//! The types that an option can have, and how each is read from text.

/// A type that an option can have.
pub(super) trait Value: Sized {
    fn parse(text: &str) -> Option<Self>;

    /// Whether the value is `auto`, which passes every range check.
    fn is_auto(&self) -> bool {
        false
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )*};
}
numbers!(u32, u64, usize, f64);

impl Value for bool {
    fn parse(text: &str) -> Option<Self> {
        [("on", true), ("off", false)].iter().find(|(name, _)| *name == text).map(|pair| pair.1)
    }
}

/// `auto` and the empty text are `None`.
impl<T: Value> Value for Option<T> {
    fn parse(text: &str) -> Option<Self> {
        if text == "auto" || text.is_empty() { Some(None) } else { T::parse(text).map(Some) }
    }

    fn is_auto(&self) -> bool {
        self.is_none()
    }
}

impl Value for String {
    fn parse(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

macro_rules! choices {
    ($($name:ident { $($variant:ident = $text:literal),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub(crate) enum $name {
            $(#[serde(rename = $text)] $variant),*
        }

        impl $crate::model::options::value::Value for $name {
            fn parse(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $text),* })
            }
        }
    )*};
}

pub(super) use choices;
