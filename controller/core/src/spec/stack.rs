//! Stacks.

use super::resource::part;
use super::scope::Scope;
use crate::Cursor;
use crate::model::{Links, Source, Stack};
use crate::template::Template;

pub(super) fn stack(scope: &Scope<'_>, at: &Cursor<'_>) -> Option<Stack> {
    let (settings, _) = part(at);
    let field = at.field("template");
    field.fixed();
    if !field.is_set() {
        field.refuse("is missing", Some("give the path of a CloudFormation template"));
    }
    let path = field.read::<String>().filter(|_| field.is_known())?;
    let lookup = scope.lookup(&path, field.span());
    let template = lookup.find().and_then(|found| Ok(Template { text: lookup.read(&found)?, path: found.path }));
    let template = template.map_err(|flaw| field.report(flaw)).ok()?;
    Some(Stack { template: Source::Template(Box::new(template)), settings, links: Links::default() })
}
