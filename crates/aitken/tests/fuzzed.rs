//! Every input that has made a parser or a loader panic, hang or take too much memory.

#[path = "../../../fuzz/src/targets.rs"]
mod targets;

#[test]
fn what_fuzzing_has_found_stays_mended() {
    let (found, mut count) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../../fuzz/found"), 0);
    for folder in std::fs::read_dir(found).unwrap().map(Result::unwrap) {
        for file in folder.path().read_dir().unwrap().map(Result::unwrap) {
            println!("{}", file.path().display());
            targets::run(
                folder.file_name().to_str().unwrap(),
                &std::fs::read(file.path()).unwrap(),
            );
            count += 1;
        }
    }
    assert!(count > 0);
}
