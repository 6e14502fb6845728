-- Gives the claims of a fetch again, as its reply was lost.
--
-- args:
--   session
--   first_claim:number
-- reply:
--   claims

local claims = {}
for number = args.first_claim, math.huge do
  local entry = call('HGET', keys.held(args.session), digits(number))
  if not entry then return claims end
  claims[#claims + 1] = claim_of(held_job(number, entry))
end
