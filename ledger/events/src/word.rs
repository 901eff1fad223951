//! Closed sets of lower-case words.

/// A value that is not in its set. It does not repeat the value, which may be anything.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("must be one of {}", legal.join(", "))]
pub struct UnknownWord {
    pub legal: &'static [&'static str],
}

/// Declares an enum that is stored, parsed and shown as its variants' snake-case names.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::IntoStaticStr, strum::VariantArray, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[schemars(inline)]
        $vis enum $name { $($body)* }

        #[allow(dead_code, reason = "not every set is listed")]
        impl $name {
            $vis const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
            $vis const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

            $vis fn as_str(self) -> &'static str {
                self.into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::UnknownWord;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|word| word.as_str() == text);
                found.copied().ok_or($crate::UnknownWord { legal: Self::NAMES })
            }
        }
    };
}
