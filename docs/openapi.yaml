openapi: 3.1.0
info:
  title: Saccade
  version: "1"
  description: >-
    Health, metrics, sources and events of one running daemon. Every GET answers HEAD too. A query
    parameter that is not listed gets 400. Any request may also get 400 when it is not valid HTTP,
    405 for another method, 413 for a body past `http.max_body_kb`, 431 for headers past 16 kB, and
    503 when too many requests wait.
servers:
  - url: /
security:
  - token: []
  - session: []
  - {}

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process should be left running
      description: >-
        503 when the device has failed, or a lane or the delivery of results hangs, in the moment
        before the process ends.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Ok"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /readyz:
    get:
      operationId: readiness
      summary: Whether the model is loaded and the sources are started
      security: []
      responses:
        "200": {$ref: "#/components/responses/Ok"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      description: They need a token only when the config sets `http.token`.
      responses:
        "200": {description: The text format., content: {text/plain: {schema: {type: string}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /api/v1/status:
    get:
      operationId: status
      summary: The run, its model, devices, stage times, bottleneck and sinks
      responses:
        "200":
          description: Totals since the start.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/sources:
    get:
      operationId: listSources
      summary: List the sources
      responses:
        "200":
          description: The config's, and then the API's.
          content:
            application/json:
              schema:
                type: object
                required: [sources]
                properties:
                  sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: addSource
      summary: Add a source
      description: It is stored before the reply, which waits for a new model but not for the camera.
      requestBody: {$ref: "#/components/requestBodies/WholeSource"}
      responses:
        "201": {$ref: "#/components/responses/Created"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotJson"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/sources/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string, minLength: 1}}
    get:
      operationId: getSource
      summary: One source, with its state and counts
      responses:
        "200": {$ref: "#/components/responses/Source"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
    put:
      operationId: putSource
      summary: Add or replace a source
      description: >-
        Stored credentials stay when the body gives none and the scheme, host and port are the same.
      requestBody: {$ref: "#/components/requestBodies/WholeSource"}
      responses:
        "200": {$ref: "#/components/responses/Source"}
        "201": {$ref: "#/components/responses/Created"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotJson"}
        "503": {$ref: "#/components/responses/Unavailable"}
    patch:
      operationId: patchSource
      summary: Change some keys of a source
      description: A JSON merge patch, in which null returns a key to its default.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Settings"}}
          application/merge-patch+json: {schema: {$ref: "#/components/schemas/Settings"}}
      responses:
        "200": {$ref: "#/components/responses/Source"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotJson"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: removeSource
      summary: Stop and forget a source
      responses:
        "204": {description: It is gone from the state file.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/sources/{name}/rules:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string, minLength: 1}}
    get:
      operationId: getRules
      summary: The rules that run for a source
      responses:
        "200": {$ref: "#/components/responses/Rules"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
    put:
      operationId: saveRules
      summary: Save rules that run in place of the source's own
      description: >-
        They apply at once. Zones, lines and areas to ignore that are left out are removed. The
        other keys keep the source's own values.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Rules"}}}
      responses:
        "200": {$ref: "#/components/responses/Rules"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotJson"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: removeRules
      summary: Go back to the source's own rules
      responses:
        "204": {description: No rules are saved for it.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/events:
    get:
      operationId: streamEvents
      summary: Records as server-sent events
      parameters:
        - {$ref: "#/components/parameters/types"}
        - {$ref: "#/components/parameters/source"}
        - {name: Last-Event-ID, in: header, description: Start after this., schema: {type: string}}
        - {name: last_event_id, in: query, description: As the header., schema: {type: string}}
      responses:
        "200":
          description: An endless series of messages, each with one Record as its data.
          content: {text/event-stream: {}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/events/recent:
    get:
      operationId: recentEvents
      summary: The latest event and source records
      parameters:
        - {$ref: "#/components/parameters/types"}
        - {$ref: "#/components/parameters/source"}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 2000, default: 100}}
      responses:
        "200":
          description: Oldest first. A stream opened with the id carries on from them.
          content:
            application/json:
              schema:
                type: object
                required: [events, last_event_id]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Record"}}
                  last_event_id: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /api/v1/history:
    get:
      operationId: findEvents
      summary: Stored events, newest first
      parameters:
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/source"}
        - {$ref: "#/components/parameters/rule"}
        - {$ref: "#/components/parameters/kind"}
        - {$ref: "#/components/parameters/label"}
        - {$ref: "#/components/parameters/attribute"}
        - {$ref: "#/components/parameters/cursor"}
        - {$ref: "#/components/parameters/format"}
        - name: limit
          in: query
          description: 100 unless given, or 100,000 for CSV.
          schema: {type: integer, minimum: 1, maximum: 100000}
      responses:
        "200":
          description: A page. While there is another, a `Link` header leads to it.
          content:
            text/csv: {}
            application/json:
              schema:
                type: object
                required: [events, next]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Record"}}
                  next: {type: [string, "null"]}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/counts:
    get:
      operationId: findCounts
      summary: Counts by period, source, rule and label
      parameters:
        - {name: by, in: query, schema: {enum: [minute, hour, day, total], default: hour}}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/source"}
        - {$ref: "#/components/parameters/rule"}
        - {$ref: "#/components/parameters/kind"}
        - {$ref: "#/components/parameters/label"}
        - {$ref: "#/components/parameters/attribute"}
        - {$ref: "#/components/parameters/cursor"}
        - {$ref: "#/components/parameters/format"}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 100000}}
      responses:
        "200":
          description: A page, without the periods in which nothing was counted.
          content:
            text/csv: {}
            application/json:
              schema:
                type: object
                required: [counts, next]
                properties:
                  counts: {type: array, items: {$ref: "#/components/schemas/Counts"}}
                  next: {type: [string, "null"]}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/heatmap:
    get:
      operationId: heatMap
      summary: Where one camera's objects stood, over whole days
      parameters:
        - {name: source, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
      responses:
        "200":
          description: For each label, the seconds in each cell of a grid, row by row.
          content:
            application/json:
              schema:
                type: object
                required: [columns, rows, labels]
                properties:
                  columns: {$ref: "#/components/schemas/Count"}
                  rows: {$ref: "#/components/schemas/Count"}
                  labels:
                    type: object
                    additionalProperties: {type: array, items: {type: number, minimum: 0}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/snapshot:
    get:
      operationId: snapshot
      summary: A camera's next analysed frame, with its boxes and rules drawn
      description: 503 when none comes within 10 s.
      parameters:
        - {name: source, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/size"}
      responses:
        "200": {description: The picture., content: {image/jpeg: {}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/stream:
    get:
      operationId: motionJpeg
      summary: Such pictures as Motion JPEG
      parameters:
        - {name: source, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/size"}
        - {name: fps, in: query, schema: {type: integer, minimum: 1, maximum: 30, default: 10}}
      responses:
        "200":
          description: Pictures, until the source is restarted or ends.
          content: {multipart/x-mixed-replace: {}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/session:
    post:
      operationId: signIn
      summary: Trade the token for a cookie
      security: [{token: []}, {}]
      responses:
        "204": {description: "The cookie is set, unless the client needs no token and sent none."}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
    delete:
      operationId: signOut
      summary: Remove the cookie
      responses:
        "204": {description: The browser is told to forget it.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /api/v1/openapi.yaml:
    get:
      operationId: describe
      summary: This file
      responses:
        "200": {description: The description., content: {application/yaml: {}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

  # The web page's own.
  /api/v1/live:
    get:
      operationId: watch
      summary: Watch one camera
      description: The video of a `private` source gets 403.
      parameters:
        - {name: source, in: query, required: true, schema: {type: string}}
        - {name: format, in: query, schema: {type: string, enum: [video, pictures], default: video}}
        - {$ref: "#/components/parameters/size"}
      responses:
        "200": {$ref: "#/components/responses/Messages"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/thumbnails:
    get:
      operationId: watchThumbnails
      summary: A small picture of each of some cameras, every two seconds
      parameters:
        - name: source
          in: query
          required: true
          schema: {type: array, minItems: 1, maxItems: 64, items: {type: string}}
        - {name: size, in: query, schema: {type: integer, minimum: 64, maximum: 640, default: 480}}
      responses:
        "200": {$ref: "#/components/responses/Messages"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/v1/viewers:
    get:
      operationId: countViewers
      summary: How many are watching
      responses:
        "200":
          description: Viewers of each kind, the limit for each, and the JPEGs made so far.
          content:
            application/json:
              schema:
                type: object
                required: [video, pictures, limit, pictures_made]
                additionalProperties: {$ref: "#/components/schemas/Count"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /api/v1/evidence:
    get:
      operationId: getEvidence
      summary: An event's picture or clip
      parameters:
        - name: path
          in: query
          required: true
          description: The event's `picture` or `clip`.
          schema: {type: string}
      responses:
        "200": {description: The file., content: {image/jpeg: {}, video/mp4: {}}}
        "206":
          description: The part that a Range header asked for.
          headers: {Content-Range: {required: true, schema: {type: string}}}
          content: {image/jpeg: {}, video/mp4: {}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/PastTheEnd"}
  /api/v1/evidence/saved:
    get:
      operationId: findEvidence
      summary: Which of some pictures and clips are on disk
      parameters:
        - {name: path, in: query, schema: {type: array, items: {type: string}}}
      responses:
        "200":
          description: The paths that are.
          content:
            application/json:
              schema:
                type: object
                required: [saved]
                properties: {saved: {type: array, items: {type: string}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        The config's `http.token`. Without one, it is in the file `token` of the state folder, and
        the daemon's own user and root need none on loopback.
    session:
      type: apiKey
      in: cookie
      name: saccade_HASH
      description: Set by POST /api/v1/session. HASH differs for each host and port.

  parameters:
    types:
      name: types
      in: query
      explode: false
      schema:
        type: array
        default: [event, source]
        items: {type: string, enum: [event, source, frame, model, run]}
    source:
      name: source
      in: query
      description: Only these sources.
      schema: {type: array, items: {type: string}}
    size:
      name: size
      in: query
      description: A picture's longer side, at most.
      schema: {type: integer, minimum: 64, maximum: 1920, default: 1280}
    since:
      name: since
      in: query
      description: >-
        RFC 3339. Or, by each source's own clock, a date, a date and a time, or `today`.
      schema: {type: string}
    until: {name: until, in: query, description: "As `since`, and not included.", schema: {type: string}}
    rule: {name: rule, in: query, schema: {type: array, items: {type: string}}}
    kind:
      name: kind
      in: query
      schema: {type: array, items: {enum: [enter, exit, dwell, cross, crowd, clear]}}
    label: {name: label, in: query, schema: {type: array, items: {type: string}}}
    attribute:
      name: attribute
      in: query
      description: A second stage's label, or a text such as a plate's. Whole, in any letter case.
      schema: {type: string}
    cursor: {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
    format: {name: format, in: query, schema: {enum: [json, csv], default: json}}

  requestBodies:
    WholeSource:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Settings", required: [url]}
          example: {name: door, url: "rtsp://camera.example/1", fps: 10}

  responses:
    Ok:
      description: All is well.
      content:
        application/json:
          schema: {type: object, required: [status], properties: {status: {const: ok}}}
    Source:
      description: The source.
      content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}
    Created:
      description: The new source.
      headers: {Location: {required: true, schema: {type: string}}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}
    Rules:
      description: The rules that run.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Rules", required: [origin, zones, lines, ignore]}
    Messages:
      description: An endless series of messages, which docs/reference/page.md describes.
      content: {application/octet-stream: {}}
    BadRequest:
      description: The body, the name or a parameter is wrong, or a parameter is unknown.
      content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unauthorized: {description: The token is missing or wrong., content: *error}
    Forbidden:
      description: The origin or the Host is refused, or the config does not allow that URL or file.
      content: *error
    NotFound: {description: There is none of that name., content: *error}
    Conflict:
      description: The name is taken or is the config's, or `http.max_sources` is reached.
      content: *error
    TooLarge: {description: The body is past `http.max_body_kb`., content: *error}
    NotJson: {description: The Content-Type is not JSON., content: *error}
    PastTheEnd: {description: The Range starts past the end of the file., content: *error}
    Unavailable:
      description: >-
        Not ready, too many streams, history that is off, or a state file that cannot be read or
        written.
      content: *error

  schemas:
    Error:
      type: object
      required: [error]
      properties: {error: {type: string, minLength: 1}}
    Count: {type: integer, minimum: 0}
    Point:
      description: x and y, in fractions of the picture.
      type: array
      minItems: 2
      maxItems: 2
      items: {type: number, minimum: 0, maximum: 1}
    Polygon: {type: array, minItems: 3, maxItems: 100, items: {$ref: "#/components/schemas/Point"}}
    Words: {type: [array, string, "null"], items: {type: string}}
    Timeout: {type: [number, "null"], minimum: 0.1, maximum: 3600}
    Backoff: {type: [number, "null"], minimum: 0.001, maximum: 3600}
    Rule:
      type: object
      required: [name]
      properties:
        name: {type: string, minLength: 1, maxLength: 100}
        classes: {$ref: "#/components/schemas/Words"}
        hysteresis: {type: number, minimum: 0, maximum: 0.5}
        debounce: {type: number, minimum: 0, maximum: 60}
        active: {$ref: "#/components/schemas/Words"}
        timezone: {type: string}
        evidence: {type: array, maxItems: 2, items: {enum: [picture, clip]}}
        cooldown: {type: number, minimum: 0, maximum: 1000000}
    Zone:
      $ref: "#/components/schemas/Rule"
      required: [points]
      properties:
        points: {$ref: "#/components/schemas/Polygon"}
        dwell: {type: number, minimum: 0, maximum: 1000000}
        crowd:
          description: More than `over` objects inside, `for` that many seconds.
          type: object
          required: [over]
          additionalProperties: false
          properties:
            over: {type: integer, minimum: 0, maximum: 1000}
            for: {type: number, minimum: 0, maximum: 1000000}
    Line:
      $ref: "#/components/schemas/Rule"
      required: [from, to]
      properties:
        from: {$ref: "#/components/schemas/Point"}
        to: {$ref: "#/components/schemas/Point"}
        direction: {enum: [in, out, both]}
    Ground:
      description: A rectangle on flat ground, which gives objects a `speed`.
      type: [object, "null"]
      additionalProperties: false
      dependentRequired: {points: [metres], metres: [points]}
      properties:
        points:
          description: Its corners, in order around it.
          type: array
          minItems: 4
          maxItems: 4
          items: {$ref: "#/components/schemas/Point"}
        metres:
          description: From the first corner to the second, and from there to the third.
          type: array
          minItems: 2
          maxItems: 2
          items: {type: number, minimum: 0.01, maximum: 10000}
    RulesOrigin:
      description: Whose rules run. `config` and `api` mean the source's own.
      enum: [saved, config, api]
    Rules:
      type: object
      additionalProperties: false
      properties:
        origin: {$ref: "#/components/schemas/RulesOrigin", description: Ignored in a request.}
        zones: {$ref: "#/components/schemas/Settings/properties/zones"}
        lines: {$ref: "#/components/schemas/Settings/properties/lines"}
        ignore: {$ref: "#/components/schemas/Settings/properties/ignore"}
        ground: {$ref: "#/components/schemas/Ground"}
        active: {$ref: "#/components/schemas/Words"}
        timezone: {type: [string, "null"]}
    Counts:
      description: A line has `in` and `out`, and a zone the other three.
      type: object
      required: [start, source, rule, label, in, out, entered, exited, dwells]
      properties:
        start: {type: string, format: date-time, description: In the source's time zone.}
        source: {type: string}
        rule: {type: string}
        label: {type: string}
      additionalProperties: {$ref: "#/components/schemas/Count"}
    Fraction: {type: [number, "null"], minimum: 0, maximum: 1}
    Colour:
      description: For red, green and blue. One number stands for all three.
      type: [number, array, "null"]
      minimum: 0
      maximum: 1
      minItems: 3
      maxItems: 3
      items: {type: number, minimum: 0, maximum: 1}
    ModelSettings:
      description: >-
        The keys of the config's `model`, for one source. Files must be in `http.allowed_folders`,
        and a model of the catalog already downloaded.
      type: [object, "null"]
      additionalProperties: false
      properties:
        name: {type: [string, "null"], minLength: 1}
        path: {type: [string, "null"], minLength: 1}
        family: {type: [string, "null"], minLength: 1}
        labels: {type: [string, "null"], minLength: 1}
        size:
          description: The width and the height, or `auto`.
          type: [array, string, "null"]
          minItems: 1
          maxItems: 2
          items: {type: integer, minimum: 1, maximum: 8192}
        fit: {enum: [stretch, middle, pad, null]}
        mean: {$ref: "#/components/schemas/Colour"}
        deviation: {$ref: "#/components/schemas/Colour"}
        channels: {enum: [rgb, bgr, null]}
        resize: {enum: [auto, linear, area, null]}
        precision: {enum: [fp16, fp32, null]}
        confidence: {$ref: "#/components/schemas/Fraction"}
        class_confidence:
          type: [object, "null"]
          additionalProperties: {$ref: "#/components/schemas/Fraction"}
        iou: {$ref: "#/components/schemas/Fraction"}
        classes: {$ref: "#/components/schemas/Words"}
        max_detections: {type: [integer, "null"], minimum: 1, maximum: 1000}
    Position:
      description: In a file, as seconds or as [H:]MM:SS. Refused for a camera.
      type: [number, string, "null"]
      minimum: 0
      maximum: 1000000000
      pattern: "^([0-9]+:){0,2}[0-9.]+$"
    Region:
      description: Left, top, right and bottom of all that is analysed, in fractions of the picture.
      type: [array, "null"]
      minItems: 4
      maxItems: 4
      items: {type: number, minimum: 0, maximum: 1}
    Tiles:
      description: Columns and rows.
      anyOf:
        - {const: auto}
        - {type: array, minItems: 2, maxItems: 2, items: {type: integer, minimum: 1}}
    Settings:
      description: >-
        The keys of a source in the config, with the same meanings. As there, keys may be in any
        letter case, and numbers in quotes.
      type: object
      additionalProperties: false
      properties:
        name: {type: [string, "null"], minLength: 1, maxLength: 1024}
        url: {type: string, minLength: 1, maxLength: 4096}
        username: {type: [string, "null"], writeOnly: true}
        password: {type: [string, "null"], writeOnly: true}
        fps: {type: [number, "null"], minimum: 1.0e-9, maximum: 1000000000}
        max_frames: {type: [integer, "null"], minimum: 1, maximum: 1000000000000000}
        start: {$ref: "#/components/schemas/Position"}
        end: {$ref: "#/components/schemas/Position"}
        recorded_at:
          type: [string, "null"]
          format: date-time
          description: When a file's first frame was filmed. Refused for a camera.
        skip_still: {type: [boolean, "null"]}
        region: {$ref: "#/components/schemas/Region"}
        tiles: {anyOf: [{$ref: "#/components/schemas/Tiles"}, {type: "null"}]}
        tags:
          type: [object, "null"]
          maxProperties: 64
          additionalProperties: {type: [string, "null"]}
        model: {$ref: "#/components/schemas/ModelSettings"}
        classifiers:
          $ref: "#/components/schemas/Words"
          description: Names from the config's `classifiers`, with those they are `after`. All unless set.
        transport: {enum: [tcp, udp, null]}
        open_timeout: {$ref: "#/components/schemas/Timeout"}
        probe_timeout: {$ref: "#/components/schemas/Timeout"}
        stall_timeout: {$ref: "#/components/schemas/Timeout"}
        reconnect_min: {$ref: "#/components/schemas/Backoff"}
        reconnect_max: {$ref: "#/components/schemas/Backoff"}
        tls_verify: {type: [boolean, "null"]}
        ca_file: {type: [string, "null"], minLength: 1}
        keyframes_only: {type: [boolean, "null"]}
        sleep: {type: [boolean, "null"]}
        loop: {type: [boolean, "null"]}
        realtime: {type: [boolean, "null"]}
        zones: {type: [array, "null"], maxItems: 64, items: {$ref: "#/components/schemas/Zone"}}
        lines: {type: [array, "null"], maxItems: 64, items: {$ref: "#/components/schemas/Line"}}
        ignore: {type: [array, "null"], maxItems: 64, items: {$ref: "#/components/schemas/Polygon"}}
        hide: {type: [array, "null"], maxItems: 64, items: {$ref: "#/components/schemas/Polygon"}}
        ground: {$ref: "#/components/schemas/Ground"}
        active: {$ref: "#/components/schemas/Words"}
        timezone: {type: [string, "null"]}
    Source:
      type: object
      required: [name, url, origin, live, state, cause, since, has_password, fps, skip_still, tags,
                 analysed_fps, mean_latency_ms, reconnects, width, height, codec, decoder, device,
                 frames, zones, lines, ignore, model, start, end, recorded_at, sleep, asleep,
                 wakes, wakes_refused, rules_origin, private, region, tiles]
      properties:
        name: {type: string}
        url: {type: string, description: Without credentials.}
        origin: {enum: [config, api]}
        rules_origin: {$ref: "#/components/schemas/RulesOrigin"}
        private: {type: boolean, description: Its pictures are masked and its video is withheld.}
        live: {type: boolean, description: "A camera, or a file that stands in for one."}
        state:
          enum: [waiting, connecting, running, reconnecting, done, failed, stopped, refused]
          description: A stored source that may no longer run is `refused`.
        cause: {type: string, description: Why it is not running. May be empty.}
        since: {type: string, format: date-time}
        has_password: {type: boolean, description: Also for credentials in its URL.}
        fps: {type: [number, "null"], description: The limit that is set.}
        start: {type: number, description: In seconds.}
        end: {type: [number, "null"]}
        recorded_at: {type: [string, "null"], format: date-time, description: The one that is set.}
        skip_still: {type: boolean}
        region: {$ref: "#/components/schemas/Region"}
        tiles: {$ref: "#/components/schemas/Tiles"}
        sleep: {type: boolean, description: As it is set.}
        asleep: {type: boolean, description: Only its keyframes are decoded now.}
        wakes: {$ref: "#/components/schemas/Count"}
        wakes_refused: {$ref: "#/components/schemas/Count"}
        tags: {type: object, additionalProperties: {type: string}}
        model:
          description: The one that analyses it now. Null when none does yet.
          type: [object, "null"]
          required: [name, sha256]
          additionalProperties: {type: string}
        analysed_fps: {type: number, description: Over the last few seconds.}
        mean_latency_ms: {type: number, description: Since the source started.}
        reconnects: {$ref: "#/components/schemas/Count"}
        width: {$ref: "#/components/schemas/Count", description: 0 before the first frame.}
        height: {$ref: "#/components/schemas/Count"}
        codec: {type: string}
        decoder: {enum: [gpu, cpu, ""]}
        device: {$ref: "#/components/schemas/Count", description: Its place in the config's list.}
        frames:
          type: object
          required: [received, analysed, skipped, dropped, undecoded, still, asleep]
          additionalProperties: {$ref: "#/components/schemas/Count"}
        zones:
          type: array
          items:
            $ref: "#/components/schemas/Zone"
            required: [entered, exited, dwells, occupancy]
            properties:
              entered: {$ref: "#/components/schemas/Count"}
              exited: {$ref: "#/components/schemas/Count"}
              dwells: {$ref: "#/components/schemas/Count"}
              occupancy: {$ref: "#/components/schemas/Count"}
              crowded: {type: boolean, description: "With `crowd`: from that event to its `clear`."}
        lines:
          type: array
          items:
            $ref: "#/components/schemas/Line"
            required: [in, out]
            properties:
              in: {$ref: "#/components/schemas/Count"}
              out: {$ref: "#/components/schemas/Count"}
        ignore: {type: array, items: {$ref: "#/components/schemas/Polygon"}}
        ground: {$ref: "#/components/schemas/Ground"}
        active: {type: array, items: {type: string}}
        timezone: {type: string}
        settings:
          type: object
          description: For the API's sources, the Settings as they were given, without credentials.
    Record:
      description: As in the JSON Lines output. Skip the types and keys that you do not know.
      type: object
      required: [type]
      properties:
        type: {type: string}
        source: {type: string}
    Model:
      type: object
      required: [name, sha256, labels]
      properties:
        name: {type: string}
        sha256: {type: string}
        labels: {type: array, items: {type: string}}
    Status:
      type: object
      required: [version, run, model, models, totals, devices, stages, bottleneck, sinks,
                 token_required, read_only]
      properties:
        version: {type: string}
        run:
          type: object
          required: [id, uptime_seconds, reloads]
          properties:
            id: {type: string}
            uptime_seconds: {type: number}
            reloads: {$ref: "#/components/schemas/Count"}
        model: {$ref: "#/components/schemas/Model"}
        models:
          description: One for each network that is loaded, the run's first.
          type: array
          items: {$ref: "#/components/schemas/Model"}
        totals:
          type: object
          required: [sources, frames, detections, batches, batch_frames, batch_slots, cpu_seconds]
          properties: {cpu_seconds: {type: number}}
          additionalProperties: {$ref: "#/components/schemas/Count"}
        classifiers:
          type: array
          items:
            type: object
            required: [name, model, sha256, crops, batches, capped, dropped]
            properties: {name: {type: string}, model: {type: string}, sha256: {type: string}}
            additionalProperties: {$ref: "#/components/schemas/Count"}
        devices:
          type: array
          items:
            type: object
            required: [name, total_memory, free_memory, host_pool_bytes, device_pool_bytes]
            properties: {name: {type: string}}
            additionalProperties: {$ref: "#/components/schemas/Count", description: Bytes.}
        stages:
          description: Those that have had work. `compute` and `batch` enclose others.
          type: array
          items:
            type: object
            required: [name, frames, seconds, busy_seconds, bytes, ms_per_frame]
            properties: {name: {type: string}}
            additionalProperties: {type: number, minimum: 0}
        bottleneck:
          description: Null before any frame is analysed.
          type: [object, "null"]
          required: [part, evidence, advice]
          additionalProperties: {type: string}
        sinks:
          type: array
          items:
            type: object
            required: [name, healthy, delivered, dropped, waiting, stored_bytes]
            properties: {name: {type: string}, healthy: {type: boolean}}
            additionalProperties: {$ref: "#/components/schemas/Count"}
        token_required: {type: boolean, description: Whether the client that asks needs one.}
        read_only: {type: boolean, description: "`http.max_sources` is 0, so nothing can be changed."}
