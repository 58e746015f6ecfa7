//! Comments, and the tokens that look like them.

use super::corpus::{Reference, Token, write};
use crate::support::Folder;

#[test]
fn comments_change_no_model_and_are_printed_as_they_are() {
    let reference = Reference::new();
    let comments = [
        "# sent_id = N\n# text = a b",
        "# sN",
        "# newdoc",
        "#doc N",
        "#Text=a",
        "#",
        "#\tsource\t[N]",
    ];
    for (comment, gap) in comments.into_iter().zip([" ", " ", "\t"].into_iter().cycle()) {
        let line = |t: &Token| {
            let above = comment.replace('N', &t.sentence.to_string()) + "\n";
            format!("{}{}{gap}{}", if t.number == 1 { &above } else { "" }, t.word, t.tag)
        };
        let said = reference.assert_learned_alike(&write(&reference.corpus, "\n", line), "");
        assert!(said.contains("labels in column 2, with comments"), "{said}");
        let printed = reference.folder.ok("predict own saved");
        assert!(printed.starts_with(&(comment.replace('N', "1") + "\n")), "{printed}");
    }
    let bare = reference.folder.pipe("predict own -", "# sent_id = 1\n#\nOsla\n# the end\n").out;
    assert_eq!(bare, "# sent_id = 1\n#\tO\nOsla\tB-LOC\n# the end\n");
}

#[test]
fn tokens_that_start_with_a_hash_remain_tokens() {
    let folder = Folder::new();
    let tokens = |text: &str| {
        folder.write("data", text);
        folder.json("train crf data -o m --passes 1")["tokens"].clone()
    };
    assert_eq!(tokens("#rust B-LANG\nis O\n\n# O\none O\n"), 4);
    assert_eq!(tokens("# SYM\none NUM\n\n#rust TAG\ntwo NUM\n\n# #\nsix NUM\n"), 6);
    assert_eq!(tokens("# s1\n# NUM\none NUM\n\n# s2\n#rust TAG\ntwo NUM\n"), 4);
    assert_eq!(folder.pipe("predict m -", "# s3\nsix ?\n").out, "# s3\nsix ? NUM\n");
    for (text, cause) in
        [("a n O\n# O\nb n O\n", "data:2: \"# O\" has 2"), ("a O\n\n#rust\nb O\n", "data:3: ")]
    {
        folder.write("data", text);
        folder.fails("train crf data -o m", 1, cause);
    }
}
