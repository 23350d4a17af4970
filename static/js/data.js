import { byId } from "./common/dom.js";
import { reloadWith } from "./common/forms.js";
import { MapUpload } from "./upload/map_upload.js";

if (byId("map-upload")) {
  new MapUpload(() => reloadWith("The new map is in use. Every photo will be located again."));
}
