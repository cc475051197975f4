//! Which of a template's values are those of functions' variables, or are named as secrets.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;

use crate::planner::FUNCTION;
use crate::template::{Document, SAM_FUNCTION};

/// The arguments of these are names.
const LOOKUPS: [&str; 6] =
    ["Ref", "Fn::GetAtt", "Fn::ImportValue", "Fn::GetStackOutput", "Fn::FindInMap", "Fn::Transform"];
/// The first argument of these says how to treat the others.
const OPERATORS: [&str; 4] = ["Fn::If", "Fn::Select", "Fn::Join", "Fn::Split"];

/// How the names of properties end that take a secret, such as `MasterUserPassword` and `ClientSecret`.
const SECRETS: [&str; 7] = ["password", "secret", "secretstring", "token", "apikey", "apikeyvalue", "privatekey"];

pub(crate) struct Variables<'a> {
    document: &'a Document,
    /// The parameters and mappings that feed variables, each with whether it feeds nothing else.
    sources: BTreeMap<&'a str, bool>,
}

pub(crate) fn is_function(kind: &str) -> bool {
    [FUNCTION, SAM_FUNCTION].contains(&kind)
}

impl<'a> Variables<'a> {
    pub fn of(document: &'a Document) -> Self {
        let own = document.resources().filter(|it| is_function(it.kind)).map(|it| it.property("Environment"));
        let in_variables = own.chain([&document["Globals"]["Function"]["Environment"]]).flat_map(names).counts();
        let sections = ["Globals", "Conditions", "Resources", "Outputs"];
        let in_all = sections.iter().flat_map(|it| names(&document[it])).counts();
        let declared = document.section("Parameters").chain(document.section("Mappings")).map(|(name, _)| name);
        let sources = declared.filter_map(|name| Some((name, Some(in_variables.get(name)?) == in_all.get(name))));
        Self { document, sources: sources.collect() }
    }

    pub fn are_fed_by(&self, name: &str) -> bool {
        self.sources.contains_key(name)
    }

    fn are_all_that_use(&self, name: &str) -> bool {
        self.sources.get(name) == Some(&true)
    }

    /// Whether the text at this path is a variable's value or part of one, or else marked as secret.
    pub fn is_private(&self, path: &[&str], text: &str) -> bool {
        match path {
            ["Resources", id, "Properties", "Environment", rest @ ..]
                if self.document.resource(id).is_some_and(|it| is_function(it.kind)) =>
            {
                is_literal(rest, text)
            }
            ["Resources", _, "Properties", rest @ ..] => {
                rest.iter().any(is_named_as_secret) && is_literal(rest, text) && text.parse::<bool>().is_err()
            }
            ["Globals", "Function", "Environment", rest @ ..] => is_literal(rest, text),
            ["Mappings", name, ..] => self.are_all_that_use(name),
            ["Parameters", name, "Default"] => self.document.parameters().any(|(other, declared)| {
                other == *name && !declared.from_ssm && (declared.no_echo || self.are_all_that_use(name))
            }),
            _ => false,
        }
    }
}

fn is_named_as_secret(property: &&str) -> bool {
    let name = property.to_ascii_lowercase().replace(['_', '-'], "");
    SECRETS.iter().any(|ending| name.ends_with(ending))
}

fn is_literal(path: &[&str], text: &str) -> bool {
    let is_dynamic_reference = text.starts_with("{{resolve:") && text.ends_with("}}");
    let is_operator = matches!(path, [.., function, "0"] if OPERATORS.contains(function));
    !is_dynamic_reference && !is_operator && !path.iter().any(|step| LOOKUPS.contains(step))
}

/// Each use of a name in a value, by `Ref`, `Fn::Sub` or `Fn::FindInMap`.
fn names(value: &Value) -> Vec<&str> {
    let used = [&value["Ref"], &value["Fn::FindInMap"][0]].into_iter().filter_map(Value::as_str);
    match value {
        Value::String(text) => text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect(),
        Value::Array(items) => items.iter().flat_map(names).collect(),
        Value::Object(map) => used.chain(map.values().flat_map(names)).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::withhold;

    const TEMPLATE: &str = "
Parameters:
  Key: { Type: String, Default: secret }
  KeyName: { Type: String, Default: open }
  Token: { Type: String, NoEcho: true, Default: secret }
  Path: { Type: 'AWS::SSM::Parameter::Value<String>', Default: open }
Mappings: { Keys: { prod: { Api: secret } }, Sizes: { prod: { Api: open } } }
Globals: { Function: { Environment: { Variables: { A: secret } } } }
Resources:
  Api:
    Type: AWS::Serverless::Function
    Properties:
      Description: !Sub open ${KeyName}
      MemorySize: !FindInMap [Sizes, prod, Api]
      Environment:
        Variables:
          Key: !Ref Key
          B: !Join [open, [secret, !Ref Path, !GetAtt open.Arn, !ImportValue open]]
          C: !If [open, secret, !FindInMap [Keys, prod, Api]]
          D: '{{resolve:ssm:open}}'
          E: !Sub secret@${KeyName}
  Db:
    Type: AWS::RDS::DBCluster
    Properties: { MasterUsername: open, MasterUserPassword: secret, ManageMasterUserPassword: false }
  Provider:
    Type: AWS::Cognito::UserPoolIdentityProvider
    Properties: { ProviderDetails: { client_id: open, api_token: !Join [open, [secret, !Ref open]] } }
";

    #[test]
    fn what_reaches_a_variable_or_a_password_is_withheld_and_names_are_not() {
        let document = Document::parse(TEMPLATE).unwrap();
        let variables = Variables::of(&document);
        let text = withhold(TEMPLATE, |path, text| variables.is_private(path, text)).unwrap();
        assert!(!text.contains("secret") && text.contains("ManageMasterUserPassword: false"), "{text}");
        assert_eq!(text.matches("open").count(), TEMPLATE.matches("open").count(), "{text}");
    }

    #[test]
    fn a_parameter_feeds_variables_whatever_else_uses_it() {
        let document = Document::parse(TEMPLATE).unwrap();
        let variables = Variables::of(&document);
        assert_eq!(["Key", "KeyName", "Token"].map(|name| variables.are_fed_by(name)), [true, true, false]);
    }
}
