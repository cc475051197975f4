//! Small steps between the model's types and the SDK's.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The model's enums are spelt as AWS spells them.
pub(crate) fn to_sdk<T: for<'a> From<&'a str>>(value: impl Serialize) -> T {
    T::from(serde_json::to_value(value).unwrap_or_default().as_str().unwrap_or_default())
}

/// `None` for a value that AWS has added since.
pub(crate) fn from_sdk<T: DeserializeOwned>(value: impl AsRef<str>) -> Option<T> {
    serde_json::from_value(Value::from(value.as_ref())).ok()
}

pub(crate) fn signed(number: u32) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}

/// AWS writes "no limit" as -1.
pub(crate) fn unsigned(number: Option<i32>) -> Option<u32> {
    number?.try_into().ok()
}

/// AWS writes "not set" as either.
pub(crate) fn filled(text: Option<impl Into<String>>) -> Option<String> {
    text.map(Into::into).filter(|text| !text.is_empty())
}

pub(crate) fn list<'a>(items: impl IntoIterator<Item = &'a String>) -> Option<Vec<String>> {
    Some(items.into_iter().cloned().collect())
}

pub(crate) fn collected<T, C: FromIterator<T>>(items: Option<impl IntoIterator<Item = T>>) -> C {
    items.into_iter().flatten().collect()
}
