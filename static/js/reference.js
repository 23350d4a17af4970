// The API's reference page.
import "swagger-ui-dist/swagger-ui.css";
import SwaggerUI from "swagger-ui-dist/swagger-ui-es-bundle.js";
import { byId } from "./common/dom.js";

const csrf = document.querySelector("[name=csrfmiddlewaretoken]")?.value;

SwaggerUI({
  domNode: byId("reference"),
  url: byId("reference").dataset.schema,
  defaultModelsExpandDepth: 0,
  // Its default is a badge from another host.
  validatorUrl: null,
  // Whoever is signed in can try calls without a token.
  requestInterceptor(request) {
    if (csrf && !request.headers.Authorization) request.headers["X-CSRFToken"] = csrf;
    return request;
  },
});
