//! AWS's default request rates, for one account and region.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Quota {
    /// Calls with the same name share the rate.
    pub name: &'static str,
    pub per_second: u32,
}

impl Quota {
    /// Where AWS publishes no rate, this is where the budget starts, and throttling brings it down to the real one.
    pub fn of(action: &'static str) -> Self {
        let (name, per_second) = match action.split_once(':').unwrap_or_default() {
            ("lambda", "GetFunction" | "InvokeFunction") => (action, 100),
            ("lambda", "GetPolicy") => (action, 15),
            ("lambda", _) => ("lambda", 15),
            ("ssm", "GetParameter" | "GetParameters" | "GetParametersByPath") => ("ssm:GetParameter", 40),
            ("ssm", _) => (action, 3),
            ("cloudformation", name) if ["Describe", "Get", "List"].iter().any(|verb| name.starts_with(verb)) => {
                (action, 10)
            }
            ("cloudformation", _) => (action, 5),
            ("cloudwatch", _) => (action, 9),
            ("logs", _) => (action, 5),
            ("s3", _) => (action, 3500),
            _ => (action, 100),
        };
        Self { name, per_second }
    }
}
