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
/// With more environments than this, the rest are only counted.
const MOST_ENVIRONMENTS: usize = 50;
/// What a block needs for its fences and for saying that it was cut.
const FRAME: usize = 120;
const LONGEST_LINE: usize = 1_000;
/// Lets a CI job find its earlier comment.
const MARKER: &str = "<!-- driftless plan -->";

pub fn comment(target: Option<&Commit>, planned: &[Planned]) -> String {
    let (shown, others) = planned.split_at(planned.len().min(MOST_ENVIRONMENTS));
    let mut text = format!("{MARKER}\n### driftless plan\n\n{}\n", block(&plan::title(target).into(), LONGEST_LINE));
    text += "| Environment | Plan |\n|---|---|\n";
    text.extend(shown.iter().map(|it| format!("| `{}` | {} |\n", it.plan.name, plan::summary(&it.plan).render(false))));
    if !others.is_empty() {
        text += &format!("\nThis leaves out {}.\n", count(others.len(), "more environment"));
    }

    let has_news = |it: &&Planned| !it.plan.is_empty() || !it.plan.waiting.is_empty() || !it.plan.problems.is_empty();
    let sections = shown.iter().filter(has_news).map(Section::of).collect_vec();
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
        let needs_attention = !plan.waiting.is_empty() || !plan.problems.is_empty();
        let mut page = Page::from(plan::heading(planned));
        // What needs attention comes first here, so that it is never what gets cut.
        page.add_apart(plan::obstacles(planned));
        page.add_apart(plan::differences(plan));
        let open = if needs_attention { " open" } else { "" };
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
