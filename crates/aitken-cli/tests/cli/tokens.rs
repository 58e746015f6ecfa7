//! Files of tokens as other tools write them: the roles of their columns, comments and tag schemes.

mod comments;
mod corpus;
mod foreign;
mod label_columns;
mod roles;
mod schemes;
mod tables;
mod text_models;
mod unknown;
