//! The files that a command writes. None may destroy another file of its run.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::Failure;
use crate::args::Run;

/// Where the system has it, this name leads to any file that is on standard input.
fn source(path: &Path) -> &Path {
    if path.as_os_str() == "-" { Path::new("/dev/stdin") } else { path }
}

/// Refuses an output that cannot be written, or that would destroy one of the inputs.
pub fn check_output<'a>(
    output: &Path,
    mut sources: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    if output.as_os_str() == "-" {
        return Err(Failure::Usage(
            "a model cannot go to standard output\nhelp: give -o a file name".into(),
        ));
    }
    if let Ok(target) = output.canonicalize()
        && sources.any(|path| source(path).canonicalize().is_ok_and(|path| path == target))
    {
        let path = output.display();
        return Err(Failure::Usage(format!(
            "{path}: the model would overwrite this input\nhelp: give -o another name"
        )));
    }
    Ok(aitken::check_output(output)?)
}

/// The same for the report, the predictions and the log, which must spare the models too.
pub fn check_others(args: &Run, sources: &[&PathBuf]) -> Result<(), Failure> {
    // A file may not exist yet.
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.canonicalize()
            .ok()
            .or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    };
    let files = sources.iter().copied().chain(&args.resume).chain([&args.output]);
    let mut taken: Vec<_> = files.map(|path| place(source(path))).collect();
    for (flag, path) in
        [("report", &args.report), ("predictions", &args.predictions), ("log", &args.log)]
    {
        let Some(path) = path else { continue };
        let is_stream = path.as_os_str() == "-"
            || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        let cause = match place(path) {
            _ if is_stream && flag != "report" => continue,
            _ if path.as_os_str() == "-" => "a report cannot go to standard output".into(),
            own @ Some(_) if taken.contains(&own) => {
                format!("the {flag} would overwrite a file of this run")
            }
            _ if aitken::check_output(path).is_err() => "a file cannot be written here".into(),
            own => {
                taken.push(own);
                continue;
            }
        };
        let path = path.display();
        return Err(Failure::Usage(format!("{path}: {cause}\nhelp: give --{flag} another name")));
    }
    Ok(())
}

/// A file of lines, which a resumed run adds to.
pub fn lines(path: &Path, args: &Run) -> io::Result<Box<dyn Write>> {
    if path.as_os_str() == "-" {
        return Ok(Box::new(io::stdout()));
    }
    let adds = args.resume.is_some();
    let file = OpenOptions::new().create(true).write(true).append(adds).truncate(!adds).open(path);
    Ok(Box::new(file.map_err(|error| naming(path, &error))?))
}

pub fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
