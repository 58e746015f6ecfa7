//! Makes the CRF that a run starts from, and refuses the options that do not suit it.

use std::sync::Arc;

use super::roles::check_unchanged_roles;
use super::sample::SentenceSample;
use crate::model::crf::encoder::Centres;
use crate::model::crf::model::{Crf, state_scheme};
use crate::model::crf::states::States;
use crate::model::error::{Error, Result, quoted};
use crate::model::features::{Template, Vocabulary};
use crate::model::kernels::LANES;
use crate::model::options::{Format, Settings, TagScheme, refuse_changes};
use crate::model::params::Params;
use crate::model::records::tokenizer::Tokenizer;
use crate::model::resources::Resources;
use crate::model::totals::Totals;

/// A model that has learned nothing.
pub(crate) fn new_model(
    mut settings: Settings,
    sample: SentenceSample,
    (template, resources): (Option<&Template>, &Resources),
) -> Result<Crf> {
    let SentenceSample { mut layout, has_character_tokens, labels } = sample;
    let has_attributes = layout.format == Format::Crfsuite;
    if let Some(flag) = resources.flag().filter(|_| has_attributes) {
        return Err(Error::usage(format!("{flag} needs words, and these tokens are attributes"))
            .remedy(format!("give each token as a word or as columns, or leave {flag} out")));
    }
    let template = match template {
        Some(_) if has_attributes => {
            return Err(Error::usage(
                "a template needs columns, and this is CRFsuite's attribute format",
            )
            .remedy("leave --template out, or give --format columns"));
        }
        Some(_) if settings.word.is_some() && resources.flag().is_none() => {
            return Err(Error::usage(
                "--word is for the built-in features, and a template names its own columns",
            )
            .remedy("leave out --word or --template"));
        }
        Some(template) => {
            template.check(&layout)?;
            Some(template.clone())
        }
        None if has_attributes => None,
        None => Some(Template::builtin(&layout.inputs(), has_character_tokens)?),
    };
    // Without span states, a model of attributes is one that CRFsuite could hold too.
    let spans = *settings.span_states.get_or_insert(!has_attributes);
    layout.unknown_label.clone_from(&settings.unknown_label);
    let known = labels.into_iter().filter(|label| !layout.is_unknown(label));
    // Training takes tags to be prefixes, unless the sample shows one of these schemes.
    let tags = TagScheme::detect(&Vec::from_iter(known))
        .filter(|scheme| matches!(scheme, TagScheme::Suffix | TagScheme::Grobid));
    layout.tags = settings.tags.or(tags.filter(|_| spans && !layout.has_joint_labels()));
    if let Some(name) = &settings.tokenizer {
        layout.text.tokenizer = Some(Tokenizer::parse(name)?);
    } else if has_character_tokens && !has_attributes {
        layout.text.tokenizer.get_or_insert(Tokenizer::Characters);
    }
    let states = States::new(state_scheme(&settings, &layout));
    Ok(Crf {
        settings,
        layout,
        template,
        states,
        chain: Arc::default(),
        vocabulary: Vocabulary::default(),
        params: Params::new(LANES),
        sparse: None,
        totals: Totals::default(),
        inverse_temperature: 1.0,
        has_raw_values: false,
        centres: Centres::new(),
        resources: resources.clone(),
        stored_leads: Vec::new(),
    })
}

/// A stored model with the settings of the run that resumes it.
pub(crate) fn resumed_model(
    mut crf: Crf,
    mut settings: Settings,
    template: Option<&Template>,
) -> Result<Crf> {
    let old = &crf.settings;
    settings.span_states = settings.span_states.or(old.span_states);
    check_unchanged_roles(&crf.layout, &settings)?;
    let is_other_template =
        |new: &Template| crf.template.as_ref().is_none_or(|old| !old.has_lines_of(new));
    refuse_changes(&[
        ("--preset", settings.preset != old.preset),
        ("--span-states", settings.span_states != old.span_states),
        ("--normalize", settings.normalize != old.normalize),
        ("--format", settings.format.is_some_and(|format| !crf.layout.has_format(format))),
        (
            "--tags",
            settings.tags.is_some()
                && ![crf.layout.tags, crf.tag_scheme()].contains(&settings.tags),
        ),
        ("--template", template.is_some_and(is_other_template)),
    ])?;
    if let Some(label) = &settings.unknown_label {
        if crf.states.label_id(label).is_some() {
            let cause = format!("--unknown-label {} is a label of the model", quoted(label));
            return Err(Error::usage(cause).remedy("mark the unknown labels with other text"));
        }
        crf.layout.unknown_label = Some(label.clone());
    }
    crf.settings = settings;
    if !crf.settings.may_prune_tags() {
        crf.make_dense();
    }
    Ok(crf)
}
