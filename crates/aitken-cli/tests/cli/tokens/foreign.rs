//! Files that are not one token a line, and models of other tools.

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

#[test]
fn the_models_of_wapiti_and_crfpp_are_named() {
    let folder = Folder::new();
    let binary =
        [&100_u64.to_le_bytes()[..], &1_f64.to_le_bytes(), &[24, 0, 0, 0, 1, 0, 0, 0]].concat();
    for (bytes, tool) in [
        (&b"#mdl#2#1\n#rdr#1/0/0\n9:u:%x[0,0],\n#qrk#1\n1:O,\n"[..], "Wapiti"),
        (b"version: 100\ncost-factor: 1\nmaxid: 2\nxsize: 1\n\nO\n", "CRF++"),
        (&binary, "CRF++"),
    ] {
        folder.write("model", bytes);
        for command in
            ["predict model test", "inspect model", "train crf train -o m --resume model"]
        {
            folder.fails(command, 1, &format!("model: this is a model of {tool}, which"));
        }
    }
}
