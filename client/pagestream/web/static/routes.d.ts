// The gateway's routes, as types. tests/client/web/test_scripts.py generates "#openapi" from the
// gateway's OpenAPI document, so the app is always checked against the routes as they are.

import type { components, paths } from "#openapi";

export type Schemas = components["schemas"];

type Method = "get" | "put" | "post" | "patch" | "delete";

type Entry = {
  [P in keyof paths]: {
    [M in Method]: paths[P][M] extends { responses: object }
      ? { route: `${Uppercase<M>} ${P}`; operation: paths[P][M] }
      : never;
  }[Method];
}[keyof paths];

type Operations = { [E in Entry as E["route"]]: E["operation"] };

/** A method and a path, as in "GET /v1/sessions/{id}". */
export type Route = keyof Operations;

type Json<O> = O extends { requestBody?: { content: { "application/json": infer J } } } ? J : never;

/** What a request to a route holds. */
export type Details<R extends Route> = Omit<Operations[R]["parameters"], "cookie"> & {
  json?: Json<Operations[R]>;
  signal?: AbortSignal;
};

/** What a route answers with. It is an empty string if the answer has no body. */
export type Answer<R extends Route> = Operations[R] extends {
  responses: { 200: { content: infer C } };
}
  ? C[keyof C]
  : string;

/** The data of each kind of server-sent event. */
export type Events = {
  session: Schemas["SessionInfo"];
  text: Schemas["TextChange"];
  page: Schemas["Page"];
  end: Schemas["SessionInfo"];
  failure: Schemas["Problem"];
};
