//! What can be asked of CloudFormation and done to it.

use std::collections::BTreeMap;

use crate::model::Tags;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StackQuery {
    Describe,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StackAnswer {
    Describe(Option<Box<LiveStack>>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum StackAction {
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StackReply {}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveStack {
    pub outputs: BTreeMap<String, String>,
    pub tags: Tags,
}
