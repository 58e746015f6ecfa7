//! The macro that turns one list of options into `Settings`, their parser and their descriptions.

/// Each entry reads: level, kinds of model, field, type, default, flag, the look of its value, any
/// range, any [`Scope`](super::scope::Scope) outside which it does nothing, and help. Two entries may
/// share a flag if no kind of model has both. An option marked `#[serde(skip)]` is not stored in a
/// model's settings.
macro_rules! options {
    ($(
        $(#[$attribute:meta])*
        $level:ident [$($kind:ident)*] $field:ident: $type:ty = $default:literal,
        $name:literal $value:literal, $(in $range:expr, $expected:literal,)?
        $(for $scope:ident,)? $help:literal;
    )*) => {
        /// Checked settings. A model stores them by their flags.
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub(crate) struct Settings {
            $($(#[$attribute])* pub $field: $type,)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    $($field: Value::parse($default).expect("a declared default is valid"),)*
                }
            }
        }

        impl Settings {
            pub(super) fn set(&mut self, kind: Kind, name: &str, text: &str) -> Result<()> {
                $(if name == $name && [$(Kind::$kind),*].contains(&kind) {
                    let expected = [$($expected,)? $value, "on|off"];
                    self.$field = <$type as Value>::parse(text)
                        $(.filter(|value| value.is_auto() || $range.contains(value)))?
                        .ok_or_else(|| super::invalid(name, text, &expected))?;
                    return Ok(());
                })*
                Err(super::inapplicable(kind, name))
            }

            pub(super) fn in_range(&self) -> bool {
                true $($(&& (self.$field.is_auto() || $range.contains(&self.$field)))?)*
            }
        }

        pub(super) const SPECS: &[OptionSpec] = &[$(OptionSpec {
            name: $name,
            value: $value,
            default: $default,
            help: $help,
            expert: options!(@$level),
            kinds: &[$(Kind::$kind),*],
            field: stringify!($field),
            scope: options!(@scope $($scope)?),
        }),*];
    };
    (@scope) => { None };
    (@scope $scope:ident) => { Some(super::scope::Scope::$scope) };
    (@common) => { false };
    (@expert) => { true };
}
pub(super) use options;
