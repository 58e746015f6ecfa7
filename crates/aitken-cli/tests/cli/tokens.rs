//! Files of tokens as other tools write them: the roles of their columns, comments and tag schemes.

mod comments;
mod corpus;
mod foreign;
mod roles;
mod schemes;
mod tables;
mod unknown;
