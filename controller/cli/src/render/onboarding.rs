//! What `init` and `import` wrote, and what to type next.

use driftless_core::import::Import;

use super::census;
use crate::ui::{Line, Page};

pub fn started(project: &str, paths: &[&str], mut commands: Vec<String>) -> Page {
    let mut page = Page::from(Line::new().good("✓ ").plain("Started ").bold(project));
    page.add(paths.iter().map(|path| Line::new().plain(path)).collect::<Page>().indented(2));
    commands.extend(ship(&format!("Start {project}")));
    commands.push("driftless invoke hello --env test".to_owned());
    page.add_apart(step("Next", commands));
    page
}

pub fn imported(import: &Import, mut commands: Vec<String>) -> Page {
    let title = format!("Described {}, and changed nothing in AWS", census(import.resources.keys()));
    let mut page = Page::from(Line::new().good("✓ ").plain(title));
    let rows = import.resources.iter().map(|(key, name)| [Line::new().plain(key), Line::new().dim(name)]);
    page.add(Page::table(rows).indented(2));
    page.add_apart(import.notes.iter().map(|note| Line::new().warn("! ").plain(note)).collect::<Page>());

    if import.steps.is_empty() {
        commands.extend(["driftless plan".to_owned(), commit("Describe what is live")]);
        page.add_apart(step("Read driftless.yaml, and then", commands));
        page.add_apart(step("To watch for drift, and change nothing", vec!["driftless run --observe".to_owned()]));
        page.add_apart(step("To take over, once nothing else deploys it", vec!["driftless apply".to_owned()]));
        return page;
    }
    page.add_apart(Line::new().warn("Let each apply finish before the next commit."));
    commands.extend(ship("Retain the functions"));
    page.add_apart(step("1. Retain the functions", commands));
    for (number, later) in (2..).zip(&import.steps) {
        let moves = later.moves.iter().map(|(from, to)| format!("mv {from} {to}"));
        page.add_apart(step(&format!("{number}. {}", later.title), moves.chain(ship(later.title)).collect()));
    }
    page
}

fn commit(subject: &str) -> String {
    format!("git add . && git commit -m \"{subject}\"")
}

fn ship(subject: &str) -> [String; 3] {
    ["driftless plan".to_owned(), commit(subject), "driftless apply".to_owned()]
}

fn step(title: &str, commands: Vec<String>) -> Page {
    let mut page = Page::from(Line::new().bold(title));
    page.add(commands.iter().map(|command| Line::new().accent(command)).collect::<Page>().indented(2));
    page
}
