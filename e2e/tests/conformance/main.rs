//! One contract, two implementations: each case runs on the simulator, and on the SDK adapter against strict_aws.
#![expect(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail them")]

/// Turns each `async fn case(cloud: &Tested)` into the tests `case::simulator` and `case::adapter`.
macro_rules! conformance {
    ($(async fn $case:ident($cloud:ident: &Tested) $body:block)*) => {$(
        async fn $case($cloud: &Tested) $body

        mod $case {
            #[tokio::test(start_paused = true)]
            async fn simulator() {
                super::$case(&crate::Tested::simulator().await).await;
            }

            #[tokio::test]
            async fn adapter() {
                super::$case(&crate::Tested::adapter().await).await;
            }
        }
    )*};
}

/// Reads a query, and unwraps the answer of the same name.
macro_rules! read {
    ($cloud:expr, $name:expr, $kind:ident $(($argument:expr))?) => {
        match $cloud.read($name, driftless_core::cloud::Query::$kind $(($argument))?).await.unwrap() {
            driftless_core::cloud::Answer::$kind(answer) => answer,
            other => panic!("{other:?} does not answer {}", stringify!($kind)),
        }
    };
}

mod adapter;
mod aliases;
mod checks;
mod functions;
mod layers;
mod parameters;
mod stack_rollouts;
mod stacks;
mod storage;
mod tested;
mod wiring;

use tested::*;
