//! The envelope of everything that is stored: JSON with a `format` number.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it has format {found}, and this driftless reads format {known}")]
    Newer { found: u32, known: u32 },
    #[error("it is damaged: {0}")]
    Damaged(String),
}

pub trait Document: Serialize + DeserializeOwned {
    const FORMAT: u32;

    fn encode(&self) -> Vec<u8> {
        #[derive(Serialize)]
        struct Envelope<'a, T> {
            format: u32,
            #[serde(flatten)]
            body: &'a T,
        }
        crate::to_json(&Envelope { format: Self::FORMAT, body: self })
    }

    fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Envelope {
            format: u32,
        }
        let damaged = |error: serde_json::Error| Unreadable::Damaged(error.to_string());
        match serde_json::from_slice::<Envelope>(bytes).map_err(damaged)?.format {
            found if found > Self::FORMAT => Err(Unreadable::Newer { found, known: Self::FORMAT }),
            _ => serde_json::from_slice(bytes).map_err(damaged),
        }
    }
}
