//! The pieces of markup that the sections share.

use html_escape::encode_text;

use crate::show;

/// The user's text, so that it stays text.
pub(super) fn text(text: &str) -> String {
    encode_text(&show::safe(text)).into_owned()
}

/// The user's text within a sentence, whose direction of writing it cannot change.
pub(super) fn name(name: &str) -> String {
    format!("<bdi><code>{}</code></bdi>", text(name))
}

/// A cell for each of these texts.
pub(super) fn cells(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().map(|own| format!("<td>{}</td>", text(&own))).collect()
}

/// Each row is the user's text for its heading, and then cells of HTML. No rows give no table.
pub(super) fn table<'a>(
    class: &str,
    headings: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = (impl AsRef<str>, String)>,
) -> String {
    let heading = |name: &str| format!("<th>{}</th>", text(name));
    let rows: String =
        rows.map(|(name, cells)| format!("<tr>{}{cells}</tr>\n", heading(name.as_ref()))).collect();
    if rows.is_empty() {
        return rows;
    }
    let headings: String = headings.into_iter().map(heading).collect();
    format!(
        "<div class=\"table\"><table class=\"{class}\">\n\
         <thead><tr>{headings}</tr></thead>\n{rows}</table></div>"
    )
}

/// HTML that is hidden until the reader opens it.
pub(super) fn folded(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n{body}</details>")
}

/// Blocks of HTML that stand side by side where the window is wide enough.
pub(super) fn side_by_side(blocks: impl IntoIterator<Item = String>) -> String {
    let blocks = blocks.into_iter().filter(|block| !block.is_empty());
    let blocks: String = blocks.map(|block| format!("<div>{block}</div>\n")).collect();
    if blocks.is_empty() { blocks } else { format!("<div class=\"columns\">\n{blocks}</div>") }
}
