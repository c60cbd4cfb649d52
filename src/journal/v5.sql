-- A run's state keeps its leftovers with its other evidence, and names the objection that each accepted
-- item belongs to. Its last verdict is dropped, since the verifiers that follow one are now steps of their own.
UPDATE legs SET start = json_set(
    json_remove(start, '$.last_check', '$.leftovers', '$.accepted_losses'),
    '$.evidence.leftovers', json(coalesce(start -> '$.leftovers', '[]')),
    '$.accepted', json((SELECT json_group_array('lost: ' || value) FROM json_each(start, '$.accepted_losses')))
);
UPDATE legs SET stop = json_set(
    json_remove(stop, '$.progress.last_check', '$.progress.leftovers', '$.progress.accepted_losses'),
    '$.progress.evidence.leftovers', json(coalesce(stop -> '$.progress.leftovers', '[]')),
    '$.progress.accepted', json((SELECT json_group_array('lost: ' || value) FROM json_each(stop, '$.progress.accepted_losses')))
);

-- A gate says where its open findings come from. Only the user can waive these two kinds.
UPDATE legs SET start = replace(start, open, '"cause":"remark",' || open), stop = replace(stop, open, '"cause":"remark",' || open)
FROM (SELECT '"open":[{"severity":"high","confidence":100,"location":"lead: remark"' AS open);
UPDATE legs SET start = replace(start, open, '"cause":"conflict",' || open), stop = replace(stop, open, '"cause":"conflict",' || open)
FROM (SELECT '"open":[{"severity":"high","confidence":100,"location":"lead: conflict"' AS open);
