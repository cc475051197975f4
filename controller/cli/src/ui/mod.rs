//! The terminal. Results go to stdout, and everything else to stderr.

pub mod logs;
mod news;
mod progress;
mod text;

use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;

use indicatif::MultiProgress;

pub use self::news::Newsroom;
pub use self::progress::Progress;
pub use self::text::{Line, Page, Tone};
use crate::{Failure, Result};

/// The bars at the foot of stderr. Whatever is written goes above them.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a result. A reader that has left is no failure, and does not change the exit code.
pub fn print(page: impl Into<Page>) -> Result<()> {
    print_verbatim(&page.into().render(console::colors_enabled()))
}

/// Prints one of many results, and ends the command when the reader has left.
pub fn stream(page: impl Into<Page>) -> Result<()> {
    write(&page.into().render(console::colors_enabled()))
}

/// For text that a program must get unchanged.
pub fn print_verbatim(text: &str) -> Result<()> {
    match write(text) {
        Err(Failure::ClosedPipe) => Ok(()),
        written => written,
    }
}

fn write(text: &str) -> Result<()> {
    BARS.suspend(|| io::stdout().write_all(text.as_bytes())).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::of("cannot write the output")(error),
    })
}

/// Says something on stderr.
pub fn tell(page: impl Into<Page>) {
    drop(Stderr.write_all(page.into().render(console::colors_enabled_stderr()).as_bytes()));
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
