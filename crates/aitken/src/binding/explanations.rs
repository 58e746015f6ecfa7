//! Explains many rows, from files or from memory.

use super::blocks::Blocks;
use crate::io::apply::{Keep, Scoring};
use crate::io::input::Input;
use crate::model::error::Result;
use crate::model::explainer::Explainer;
use crate::model::explanation::Explanation;

/// An explanation of each row of some files: of the named class's score, or of the predicted one's.
pub fn explanations(
    explainer: &Explainer,
    inputs: &[Input],
    class: Option<&str>,
    threads: usize,
) -> Result<Vec<Explanation>> {
    let (view, class, mut all) = (explainer.view, explainer.find_class(class)?, Vec::new());
    let keep: Keep<Explanation> = &|parcel, index, scores, spare, out| {
        let class = class.unwrap_or_else(|| view.decide(scores, spare));
        out.extend(explainer.explain_row(parcel.examples(), index, class));
    };
    Scoring { view, inputs, labelled: false, threads, keep, keep_bad: None }.run(
        &mut |_, some| {
            all.extend_from_slice(some);
            Ok(())
        },
    )?;
    Ok(all)
}

impl Blocks<'_> {
    /// Appends an explanation of each row to `all`.
    pub fn explanations(
        self,
        explainer: &Explainer,
        class: Option<&str>,
        threads: usize,
        all: &mut Vec<Explanation>,
    ) -> Result<()> {
        let class = explainer.find_class(class)?;
        self.map(
            threads,
            |block, scratch, out: &mut Vec<_>| {
                out.clear();
                explainer.explain_block(block, class, scratch, out)
            },
            |some| {
                all.extend_from_slice(some);
                Ok(())
            },
        )
    }
}
