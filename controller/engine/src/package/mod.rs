//! Turns sources into content-addressed artifacts.
