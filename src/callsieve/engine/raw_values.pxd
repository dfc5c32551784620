from callsieve.engine.json_scanner cimport JsonScanner, Rules
from callsieve.engine.tape cimport Tape

cdef int MORE, DONE

cdef str _whole(JsonScanner scanner, str text)
