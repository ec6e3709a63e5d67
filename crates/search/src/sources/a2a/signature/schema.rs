//! The fields that each version of A2A gives a card, since signers drop or keep by them.

pub(super) enum Shape {
    /// An object, or a list of such objects.
    Message {
        /// The fields that are taken whole.
        plain: &'static [&'static str],
        nested: &'static [(&'static str, Shape)],
        /// The fields that 1.0 signs even when they are empty or false.
        kept: &'static [&'static str],
    },
    /// An object whose keys are the publisher's own.
    Map(&'static Shape),
}

use Shape::{Map, Message};

const fn flat(plain: &'static [&'static str], kept: &'static [&'static str]) -> Shape {
    Message { plain, nested: &[], kept }
}

const fn holding(nested: &'static [(&'static str, Shape)]) -> Shape {
    Message { plain: &[], nested, kept: &[] }
}

const PROVIDER: Shape = flat(&["organization", "url"], &["organization", "url"]);
const EXTENSION: Shape = flat(&["uri", "description", "required", "params"], &["params"]);
const IMPLICIT: Shape = flat(&["authorizationUrl", "refreshUrl", "scopes"], &[]);
const PASSWORD: Shape = flat(&["tokenUrl", "refreshUrl", "scopes"], &[]);
const CLIENT_CREDENTIALS: Shape =
    flat(&["tokenUrl", "refreshUrl", "scopes"], &["tokenUrl", "scopes"]);

pub(super) const CARD_1_0: Shape = Message {
    plain: &[
        "name",
        "description",
        "version",
        "documentationUrl",
        "iconUrl",
        "defaultInputModes",
        "defaultOutputModes",
    ],
    nested: &[
        ("supportedInterfaces", INTERFACE_1_0),
        ("provider", PROVIDER),
        ("capabilities", CAPABILITIES_1_0),
        ("securitySchemes", Map(&SCHEME_1_0)),
        ("securityRequirements", REQUIREMENT_1_0),
        ("skills", SKILL_1_0),
    ],
    kept: &[
        "name",
        "description",
        "version",
        "documentationUrl",
        "iconUrl",
        "defaultInputModes",
        "defaultOutputModes",
        "supportedInterfaces",
        "capabilities",
        "skills",
    ],
};
const INTERFACE_1_0: Shape = flat(
    &["url", "protocolBinding", "protocolVersion", "tenant"],
    &["url", "protocolBinding", "protocolVersion"],
);
const CAPABILITIES_1_0: Shape = Message {
    plain: &["streaming", "pushNotifications", "extendedAgentCard"],
    nested: &[("extensions", EXTENSION)],
    kept: &["streaming", "pushNotifications", "extendedAgentCard"],
};
const REQUIREMENT_1_0: Shape = holding(&[("schemes", Map(&SCOPES_1_0))]);
const SCOPES_1_0: Shape = flat(&["list"], &[]);
const SKILL_1_0: Shape = Message {
    plain: &["id", "name", "description", "tags", "examples", "inputModes", "outputModes"],
    nested: &[("securityRequirements", REQUIREMENT_1_0)],
    kept: &["id", "name", "description", "tags"],
};
const SCHEME_1_0: Shape = holding(&[
    ("apiKeySecurityScheme", flat(&["description", "location", "name"], &["location", "name"])),
    ("httpAuthSecurityScheme", flat(&["description", "scheme", "bearerFormat"], &["scheme"])),
    ("oauth2SecurityScheme", OAUTH_1_0),
    ("openIdConnectSecurityScheme", OPEN_ID_1_0),
    ("mtlsSecurityScheme", flat(&["description"], &[])),
]);
const OPEN_ID_1_0: Shape = flat(&["description", "openIdConnectUrl"], &["openIdConnectUrl"]);
const OAUTH_1_0: Shape = Message {
    plain: &["description", "oauth2MetadataUrl"],
    nested: &[("flows", FLOWS_1_0)],
    kept: &["flows"],
};
const FLOWS_1_0: Shape = holding(&[
    ("authorizationCode", AUTHORIZATION_CODE_1_0),
    ("clientCredentials", CLIENT_CREDENTIALS),
    ("implicit", IMPLICIT),
    ("password", PASSWORD),
    ("deviceCode", DEVICE_CODE_1_0),
]);
const AUTHORIZATION_CODE_1_0: Shape = flat(
    &["authorizationUrl", "tokenUrl", "refreshUrl", "scopes", "pkceRequired"],
    &["authorizationUrl", "tokenUrl", "scopes"],
);
const DEVICE_CODE_1_0: Shape = flat(
    &["deviceAuthorizationUrl", "tokenUrl", "refreshUrl", "scopes"],
    &["deviceAuthorizationUrl", "tokenUrl", "scopes"],
);

pub(super) const CARD_0_3: Shape = Message {
    plain: &[
        "name",
        "description",
        "version",
        "documentationUrl",
        "iconUrl",
        "defaultInputModes",
        "defaultOutputModes",
        "url",
        "preferredTransport",
        "protocolVersion",
        "security",
        "supportsAuthenticatedExtendedCard",
    ],
    nested: &[
        ("additionalInterfaces", flat(&["url", "transport"], &[])),
        ("provider", PROVIDER),
        ("capabilities", CAPABILITIES_0_3),
        ("securitySchemes", Map(&SCHEME_0_3)),
        ("skills", SKILL_0_3),
    ],
    kept: &[],
};
const CAPABILITIES_0_3: Shape = Message {
    plain: &["streaming", "pushNotifications", "stateTransitionHistory"],
    nested: &[("extensions", EXTENSION)],
    kept: &[],
};
const SKILL_0_3: Shape = flat(
    &["id", "name", "description", "tags", "examples", "inputModes", "outputModes", "security"],
    &[],
);
/// Without `type`, which the SDK takes for a default and does not sign.
const SCHEME_0_3: Shape = Message {
    plain: &[
        "description",
        "in",
        "name",
        "scheme",
        "bearerFormat",
        "oauth2MetadataUrl",
        "openIdConnectUrl",
    ],
    nested: &[("flows", FLOWS_0_3)],
    kept: &[],
};
const FLOWS_0_3: Shape = holding(&[
    ("authorizationCode", flat(&["authorizationUrl", "tokenUrl", "refreshUrl", "scopes"], &[])),
    ("clientCredentials", CLIENT_CREDENTIALS),
    ("implicit", IMPLICIT),
    ("password", PASSWORD),
]);
