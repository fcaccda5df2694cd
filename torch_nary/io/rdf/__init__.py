"""RDF and Wikidata's JSON dumps as statements with qualifiers, and facts as RDF."""
