//! The library's parts import in one direction, and the modules within a part form no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A part may import only from those before it.
const PARTS: [&str; 5] = ["model", "learn", "io", "run", "binding"];

/// A part, and a file or folder in it.
type Module = (String, String);
type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths =
        paths.filter(|path| !path.file_stem().unwrap().to_str().unwrap().ends_with("tests"));
    let paths = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

/// The paths from the crate's root that some code names, for a module at the path `own`.
fn named_paths(code: &str, own: &[&str]) -> Vec<Vec<String>> {
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = lines.collect::<Vec<_>>().join(" ");
    let starts = code.match_indices("crate::").chain(code.match_indices("super::"));
    let mut paths = Vec::new();
    for (at, _) in starts.filter(|(at, _)| !code[..*at].ends_with("::")) {
        let rest = &code[at..];
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != ':').unwrap();
        let mut path = own.to_vec();
        for name in rest[..end].split("::").filter(|name| !name.is_empty()) {
            match name {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                name => path.push(name),
            }
        }
        let group =
            rest[end..].strip_prefix('{').map_or("", |group| group.split('}').next().unwrap());
        for member in group.split(',').map(|member| member.trim().split("::").next().unwrap()) {
            let names = path.iter().copied().chain([member]).filter(|name| !name.is_empty());
            paths.push(names.map(str::to_owned).collect());
        }
    }
    paths
}

fn imports() -> Imports {
    let (root, mut imports) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Imports::new());
    for file in PARTS.iter().flat_map(|part| sources(&root.join(part))) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let own: Vec<_> = relative.iter().map(|name| name.to_str().unwrap()).collect();
        let from = (own[0].to_owned(), own[1].to_owned());
        let own = own.strip_suffix(&["mod"]).unwrap_or(&own);
        for path in named_paths(&std::fs::read_to_string(&file).unwrap(), own) {
            let is_in_part = PARTS.contains(&&*path[0]);
            assert!(is_in_part, "{} names {path:?}: import it from its part", file.display());
            let to = (path[0].clone(), path.get(1).cloned().unwrap_or_default());
            imports.entry(from.clone()).or_default().extend(Some(to).filter(|to| *to != from));
        }
    }
    imports
}

/// The modules that are left once all that import no remaining one have been removed.
fn in_cycles(mut imports: Imports) -> Imports {
    loop {
        let left: BTreeSet<_> = imports.keys().cloned().collect();
        let imported: BTreeSet<_> = imports.values().flatten().cloned().collect();
        imports.values_mut().for_each(|targets| targets.retain(|to| left.contains(to)));
        imports.retain(|from, targets| !targets.is_empty() && imported.contains(from));
        if imports.len() == left.len() {
            return imports;
        }
    }
}

#[test]
fn a_part_imports_only_from_those_before_it() {
    let rank = |module: &Module| PARTS.iter().position(|part| *part == module.0);
    let imports = imports();
    assert!(imports.values().flatten().count() > 200, "the imports were not found");
    for (from, targets) in &imports {
        let later: Vec<_> = targets.iter().filter(|to| rank(to) > rank(from)).collect();
        assert!(later.is_empty(), "{from:?} imports {later:?}");
    }
}

#[test]
fn no_modules_import_each_other_in_a_cycle() {
    assert_eq!(in_cycles(imports()), Imports::new());

    let module = |name: &str| ("io".to_owned(), name.to_owned());
    let edges = [("a", "b"), ("b", "c"), ("c", "b")];
    let example = edges.map(|(from, to)| (module(from), BTreeSet::from([module(to)])));
    assert_eq!(Vec::from_iter(in_cycles(example.into()).into_keys()), ["b", "c"].map(module));
}
