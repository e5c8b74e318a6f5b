openapi: 3.1.0
info: {title: Stock, version: "1"}
paths:
  /items/{sku}.json:
    get:
      operationId: get_item
      summary: Say how many of an item are in stock.
      parameters:
        - {name: sku, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The item.}
