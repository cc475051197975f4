//! A plan as a pull-request comment.
//!
//! Text from the repository or from AWS stands only in fenced blocks, where it cannot become markup, HTML, a link or
//! a mention. Outside them are fixed words, numbers and the names of environments, which are letters, digits, `-` and
//! `_`.

use driftless_core::Commit;
use itertools::Itertools;

use super::count;
use super::plan::{self, Planned};
use crate::ui::{Line, Page};

/// GitHub's limit, in characters. It is counted here in bytes, which are never fewer.
const LONGEST_COMMENT: usize = 65_536;
/// With more environments than this, the table has only those with something to say, and only this many get a section.
const MOST_SECTIONS: usize = 50;
/// What a block needs for its fences and for saying that it was cut.
const FRAME: usize = 120;
const LONGEST_LINE: usize = 1_000;
/// Lets a CI job find its earlier comment.
const MARKER: &str = "<!-- driftless plan -->";

pub fn comment(target: Option<&Commit>, planned: &[Planned]) -> String {
    let has_news = |it: &&Planned| !it.plan.is_empty() || needs_attention(it);
    let shown = planned.iter().filter(|it| planned.len() <= MOST_SECTIONS || has_news(it)).collect_vec();
    let mut text = format!("{MARKER}\n### driftless plan\n\n{}\n", block(&plan::title(target).into(), LONGEST_LINE));
    text += "| Environment | Plan |\n|---|---|\n";
    text.extend(shown.iter().map(|it| format!("| `{}` | {} |\n", it.plan.name, plan::summary(&it.plan).render(false))));
    if shown.len() < planned.len() {
        text += &format!("\nThere are no changes in {}.\n", count(planned.len() - shown.len(), "other environment"));
    }

    let mut news = planned.iter().filter(has_news).collect_vec();
    if news.len() > MOST_SECTIONS {
        let left_out = count(news.len() - MOST_SECTIONS, "environment");
        text += &format!("\nThe details of {left_out} are left out. `driftless plan` prints them all.\n");
        news.sort_by_key(|it| !needs_attention(it));
    }
    let sections = news.into_iter().take(MOST_SECTIONS).map(Section::of).collect_vec();
    // The short sections take what they need, and the long ones share the rest.
    let mut room = LONGEST_COMMENT.saturating_sub(text.len());
    let by_length = sections.iter().enumerate().sorted_by_cached_key(|(_, it)| it.page.render(false).len());
    let fitted = by_length.enumerate().map(|(done, (position, section))| {
        let written = section.write(room / (sections.len() - done));
        room = room.saturating_sub(written.len());
        (position, written)
    });
    text.extend(fitted.sorted().map(|(_, written)| written));
    text
}

fn needs_attention(Planned { plan, .. }: &Planned) -> bool {
    !plan.waiting.is_empty() || !plan.problems.is_empty()
}

/// The comment for a commit that cannot be planned.
pub fn refusal(why: &Page) -> String {
    let text = format!("{MARKER}\n### driftless plan\n\nThere is no plan:\n\n");
    let room = LONGEST_COMMENT - text.len();
    text + &block(why, room)
}

struct Section {
    opening: String,
    page: Page,
}

impl Section {
    fn of(planned: &Planned) -> Self {
        let plan = &planned.plan;
        let mut page = Page::from(plan::heading(planned));
        // What needs attention comes first here, so that it is never what gets cut.
        page.add_apart(plan::obstacles(planned));
        page.add_apart(plan::differences(plan));
        let open = if needs_attention(planned) { " open" } else { "" };
        Self { opening: format!("\n<details{open}><summary><code>{}</code></summary>\n\n", plan.name), page }
    }

    fn write(&self, room: usize) -> String {
        let closing = "\n</details>\n";
        let block = block(&self.page, room.saturating_sub(self.opening.len() + closing.len()));
        format!("{}{block}{closing}", self.opening)
    }
}

/// As many lines as fit in `room` bytes.
fn block(page: &Page, mut room: usize) -> String {
    room = room.saturating_sub(FRAME);
    let lines = page.iter().map(|line| inert(line) + "\n");
    let lines = lines.take_while(|line| room.checked_sub(line.len()).inspect(|left| room = *left).is_some());
    let lines = lines.collect_vec();
    let cut = match page.len() - lines.len() {
        0 => String::new(),
        left => format!("… and {}. `driftless plan` prints them all.\n", count(left, "more line")),
    };
    format!("```diff\n{}{cut}```\n", lines.concat())
}

/// A line holds no line break, so only backticks at its start could end the block.
fn inert(line: &Line) -> String {
    let text = line.clone().clipped(LONGEST_LINE).render(false);
    if text.trim_start().starts_with('`') { format!("· {text}") } else { text.trim_end().to_owned() }
}

#[cfg(test)]
mod tests {
    use driftless_core::model::{Environment, Home};
    use driftless_core::planner::{Change, FieldChange, Plan, Verb};
    use driftless_core::report::{Problem, Reason};
    use driftless_core::{Kind, ResourceKey};

    use super::*;

    fn planned(name: &str, functions: usize, description: &str) -> Planned {
        let change = |number| Change {
            resource: ResourceKey::new(Kind::Function, format!("f{number}")),
            name: format!("shop-{name}-f{number}"),
            verb: Verb::Update,
            fields: vec![FieldChange { field: "description".into(), before: None, after: Some(description.into()) }],
            notes: vec![description.to_owned()],
            awaits_values: false,
            stack: None,
        };
        let (project, region) = ("shop".into(), "eu-west-1".into());
        let environment =
            Environment::at(Home { project, name: name.into(), region, account: None, role: None, bucket: None });
        let problem = Problem::new(Reason::Refused, format!("{name} is refused\n{description}"));
        let changes = (0..functions).map(change).collect();
        Planned {
            plan: Plan { changes, ..super::plan::failed(&environment, problem) },
            environment,
            is_of_commit: true,
        }
    }

    fn outside_blocks(comment: &str) -> String {
        let mut is_inside = false;
        let is_outside = |line: &&str| {
            is_inside ^= line.trim_start().starts_with("```");
            !is_inside
        };
        let outside = comment.lines().filter(is_outside).join("\n");
        assert!(!is_inside, "a block is left open");
        outside
    }

    #[test]
    fn text_from_the_repository_stays_inside_its_block() {
        let comment = comment(None, &[planned("test", 2, "```\n@team </details>\r```\n<img src=x> @team")]);
        assert!(comment.contains("@team </details>"));
        assert!(!outside_blocks(&comment).contains('@'), "{comment}");
    }

    #[test]
    fn a_large_fleet_fills_the_comment_and_keeps_what_matters() {
        let plans = [planned("test", 2000, "größer"), planned("small", 3, "x"), planned("prod", 2000, "größer")];
        let comment = comment(None, &plans);
        assert!((LONGEST_COMMENT - 1000..=LONGEST_COMMENT).contains(&comment.len()), "{}", comment.len());
        for kept in ["shop-small-f2", "shop-test-f100", "shop-prod-f100", "prod is refused", "2000 to update"] {
            assert!(comment.contains(kept), "{kept}");
        }
        assert_eq!(outside_blocks(&comment).matches("</details>").count(), 3);
    }

    #[test]
    fn very_many_environments_still_fit() {
        let plans = (0..300).map(|number| planned(&format!("e{number}"), 20, &"é".repeat(2000))).collect_vec();
        let comment = comment(None, &plans);
        assert!(comment.len() <= LONGEST_COMMENT, "{}", comment.len());
        assert!(comment.contains("| `e299` | 20 to update"));
        assert!(comment.contains("The details of 250 environments are left out."));
    }

    #[test]
    fn the_one_environment_of_many_that_changes_is_named() {
        let mut plans = (0..60).map(|number| planned(&format!("e{number}"), number / 59, "x")).collect_vec();
        plans.iter_mut().for_each(|it| it.plan.problems.clear());
        let comment = comment(None, &plans);
        for told in ["| `e59` | 1 to update |", "shop-e59-f0", "no changes in 59 other environments"] {
            assert!(comment.contains(told), "{comment}");
        }
    }
}
