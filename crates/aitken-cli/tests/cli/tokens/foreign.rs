//! Files that are not one token a line.

use crate::support::Folder;

#[test]
fn annotations_and_running_text_are_named_for_what_they_are() {
    let folder = Folder::trained();
    let brat =
        "T1\tPerson 0 12\tAda Lovelace\nT2\tCity 22 28;30 31\tLondon\nR1\tBorn Arg1:T1 Arg2:T2\n";
    for (text, cause) in [
        (brat, "data:1: this file holds brat's standoff annotations"),
        ("<?xml version=\"1.0\"?>\n<text a=\"b\">\n", "XML"),
    ] {
        folder.write("data", text);
        folder.fails("train crf data -o own", 1, cause);
        folder.fails("predict m data", 1, cause);
    }
    folder.write("data", String::from_iter((1..9).map(|words| "some words ".repeat(words) + "\n")));
    folder.fails("train crf data -o own", 1, "this looks like running text");
    for text in ["Ada Lovelace\n", "Ada Lovelace\nwrote programs\n"] {
        folder.write("data", text);
        folder.fails("predict m data", 1, "data:1: this looks like running text");
    }
    // A placeholder, or the labels of another corpus, are no words.
    for text in [
        "Ada ?\n",
        "Ada none\nwrote none\n",
        "Ada NNP\nwrote VBD\n",
        "Ada\tname\n",
        "Ada B-Person\n",
    ] {
        assert_eq!(folder.pipe("predict m -", text).out.lines().count(), text.lines().count());
    }
}
