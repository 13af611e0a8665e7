# Builds libwiden.a from the catalogue.
