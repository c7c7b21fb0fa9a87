const reference = document.getElementById("reference");
SwaggerUIBundle({ domNode: reference, url: reference.dataset.schema, validatorUrl: null });

// Swagger UI leaves its menus without names, and its scrolling examples out of a keyboard's reach.
new MutationObserver(() => {
  for (const menu of reference.querySelectorAll("[data-param-name] select:not([aria-label])")) {
    menu.ariaLabel = menu.closest("[data-param-name]").dataset.paramName;
  }
  for (const example of reference.querySelectorAll("pre.microlight:not([tabindex])")) {
    example.tabIndex = 0;
  }
}).observe(reference, { childList: true, subtree: true });
