//! Text that is safe to print. Whatever enters a [`Line`] is disarmed, so the only escapes in one are its own colours.

use std::fmt::{self, Display};

use comfy_table::{Table, presets};
use console::Style;
use itertools::Itertools;
use serde::Serialize;
use termtree::Tree;

use crate::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Dim,
    Bold,
    Good,
    Warn,
    Bad,
    /// Commands, commits and work in progress.
    Accent,
    Drift,
}

impl Tone {
    fn style(self) -> Style {
        let style = Style::new().force_styling(true);
        match self {
            Self::Plain => style,
            Self::Dim => style.dim(),
            Self::Bold => style.bold(),
            Self::Good => style.green(),
            Self::Warn => style.yellow(),
            Self::Bad => style.red(),
            Self::Accent => style.cyan(),
            Self::Drift => style.magenta(),
        }
    }
}

/// Whether a terminal would act on it: a control, or a mark that reorders or breaks the line.
fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace_active(text: &str, spell: impl Fn(char) -> String) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut safe, character| {
        if is_active(character) {
            safe.push_str(&spell(character))
        } else {
            safe.push(character)
        }
        safe
    })
}

/// Spells out what a terminal would act on, as `\n` or `\u{1b}`.
pub(super) fn disarm(text: &str) -> String {
    replace_active(text, |character| character.escape_default().to_string())
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line(String);

macro_rules! tones {
    ($($method:ident: $tone:ident),*) => {$(
        pub fn $method(self, text: impl Display) -> Self {
            self.toned(Tone::$tone, text)
        }
    )*};
}

impl Line {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn toned(mut self, tone: Tone, text: impl Display) -> Self {
        self.0 += &tone.style().apply_to(disarm(&text.to_string())).to_string();
        self
    }

    tones!(plain: Plain, dim: Dim, bold: Bold, good: Good, warn: Warn, bad: Bad, accent: Accent);

    pub fn then(mut self, more: &Line) -> Self {
        self.0 += &more.0;
        self
    }

    pub fn width(&self) -> usize {
        console::measure_text_width(&self.0)
    }

    pub fn padded(self, width: usize) -> Self {
        Self(console::pad_str(&self.0, width, console::Alignment::Left, None).into_owned())
    }

    pub fn clipped(self, width: usize) -> Self {
        if self.width() <= width { self } else { Self(console::truncate_str(&self.0, width, "…").into_owned()) }
    }

    pub fn render(&self, in_colour: bool) -> String {
        if in_colour { self.0.clone() } else { console::strip_ansi_codes(&self.0).into_owned() }
    }
}

/// In colour.
impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, Default, derive_more::Deref)]
pub struct Page(Vec<Line>);

impl Page {
    /// Text that may have several lines.
    pub fn text(tone: Tone, text: impl Display) -> Self {
        text.to_string().lines().map(|line| Line::new().toned(tone, line)).collect()
    }

    pub fn json(data: &impl Serialize) -> Result<Self> {
        let json = serde_json::to_string_pretty(data).map_err(Failure::of("cannot write JSON"))?;
        // JSON may hold some active characters as they are, but only inside strings, where they can be escaped.
        let escape = |character| format!("\\u{:04x}", u32::from(character));
        Ok(json.lines().map(|line| Line(replace_active(line, escape))).collect())
    }

    /// Columns, two spaces apart.
    pub fn table<Row: IntoIterator<Item = Line>>(rows: impl IntoIterator<Item = Row>) -> Self {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).add_rows(rows.into_iter().map(|row| row.into_iter().collect_vec()));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        if table.is_empty() { Self::default() } else { Self::drawn(&table.trim_fmt()) }
    }

    pub fn tree(tree: &Tree<Line>) -> Self {
        Self::drawn(&tree.to_string())
    }

    fn drawn(from_lines: &str) -> Self {
        from_lines.lines().map(|line| Line(line.to_owned())).collect()
    }

    pub fn add(&mut self, more: impl Into<Page>) {
        self.0.extend(more.into());
    }

    /// Adds a paragraph: after a blank line, unless it is the first or is empty.
    pub fn add_apart(&mut self, more: impl Into<Page>) {
        let more = more.into();
        self.0.extend((!self.is_empty() && !more.is_empty()).then(Line::new));
        self.add(more);
    }

    pub fn behind(self, margin: &Line) -> Self {
        self.into_iter().map(|line| margin.clone().then(&line)).collect()
    }

    pub fn indented(self, spaces: usize) -> Self {
        self.behind(&Line::new().padded(spaces))
    }

    /// Starts the first line with `label`, and indents the others to match.
    pub fn labelled(self, label: Line) -> Self {
        let blank = Line::new().padded(label.width());
        let margins = [label].into_iter().chain(std::iter::repeat(blank));
        margins.zip(self).map(|(margin, line)| margin.then(&line)).collect()
    }

    pub fn render(&self, in_colour: bool) -> String {
        self.iter().map(|line| line.render(in_colour).trim_end().to_owned() + "\n").collect()
    }
}

impl From<Line> for Page {
    fn from(line: Line) -> Self {
        Self(vec![line])
    }
}

impl FromIterator<Line> for Page {
    fn from_iter<I: IntoIterator<Item = Line>>(lines: I) -> Self {
        Self(lines.into_iter().collect())
    }
}

impl IntoIterator for Page {
    type Item = Line;
    type IntoIter = std::vec::IntoIter<Line>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACTIVE: &str = "a\x1b[2J\r\n\u{9b}\u{202e}\x7fé";

    #[test]
    fn a_line_spells_out_what_a_terminal_would_act_on() {
        assert_eq!(Line::new().plain(ACTIVE).render(true), r"a\u{1b}[2J\r\n\u{9b}\u{202e}\u{7f}é");
    }

    #[test]
    fn json_has_nothing_active_and_keeps_its_value() {
        let json = Page::json(&ACTIVE).unwrap().render(true);
        assert!(!json.trim_end().contains(is_active), "{json:?}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), ACTIVE);
    }

    #[test]
    fn colours_do_not_widen_a_column() {
        let rows = [[Line::new().bad("a"), Line::new().plain("1")], [Line::new().plain("bcd"), Line::new().good("2")]];
        assert_eq!(Page::table(rows).render(false), "a    1\nbcd  2\n");
    }
}
