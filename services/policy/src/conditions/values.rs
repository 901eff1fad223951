//! Variables as CEL sees them. Each is converted at its first use, and borrows its texts.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, CelUInt,
};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use serde_json::Value;

const NONE_LACKING: usize = usize::MAX;

pub trait Variables: Sync {
    /// None for one that is not known.
    fn get(&self, name: &str) -> Option<&Value>;
}

impl Variables for Value {
    fn get(&self, name: &str) -> Option<&Value> {
        self.as_object()?.get(name)
    }
}

pub(super) struct Resolver<'a> {
    names: &'static [&'static str],
    variables: &'a dyn Variables,
    converted: Vec<OnceLock<Option<Box<dyn Val + 'a>>>>,
    lacking: AtomicUsize,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(names: &'static [&'static str], variables: &'a dyn Variables) -> Self {
        let converted = names.iter().map(|_| OnceLock::new()).collect();
        Self { names, variables, converted, lacking: NONE_LACKING.into() }
    }

    /// A variable that was asked for in vain, since the last time.
    pub(super) fn take_lacking(&self) -> Option<&'static str> {
        self.names.get(self.lacking.swap(NONE_LACKING, Ordering::Relaxed)).copied()
    }
}

impl VariableResolver for Resolver<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        let index = self.names.iter().position(|known| *known == name)?;
        let value = self.converted[index].get_or_init(|| self.variables.get(name).map(convert));
        if value.is_none() {
            // The first in the list wins, so that its order says which lack matters most.
            self.lacking.fetch_min(index, Ordering::Relaxed);
        }
        Some(CowVal::Borrowed(value.as_deref()?))
    }
}

fn convert<'a>(value: &'a Value) -> Box<dyn Val + 'a> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(is) => Box::new(CelBool::from(*is)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (_, Some(large)) => Box::new(CelUInt::from(large)),
            // One that is too large for a double becomes infinite, and so still compares.
            _ => Box::new(CelDouble::from(number.as_str().parse().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => {
            Box::new(CelList::from(items.iter().map(convert).collect::<Vec<_>>()))
        }
        Value::Object(members) => {
            let members = members.iter().map(|(name, it)| (name.as_str().into(), convert(it)));
            Box::new(CelMap::from(members.collect::<HashMap<_, _>>()))
        }
    }
}
